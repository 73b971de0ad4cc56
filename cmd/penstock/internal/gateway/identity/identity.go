// Package identity finds who is calling the gateway: from a JWT, or by asking the
// operator's service about an API key. A caller who cannot be identified is anonymous.
package identity

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/penstock-go/penstock/core"
)

// Sources is the ways to identify a caller. At least one must be set.
type Sources struct {
	Tokens *Verifier
	Lookup *Lookup
}

// Identify returns the caller of a request. With both sources, a bearer
// token in the three parts of a JWT is verified, and anything else is looked up.
func (s *Sources) Identify(r *http.Request) core.Identity {
	token := bearerToken(r)
	if s.Lookup == nil || (s.Tokens != nil && strings.Count(token, ".") == 2) {
		return s.Tokens.identify(token)
	}
	return s.Lookup.identify(r)
}

// How many tokens or keys are remembered, of those that name a caller and of those that do not.
const (
	goodKept = 20_000
	badKept  = 2_000
	// badMemory is short, as a token or key may only be early.
	badMemory = 2 * time.Second
)

// digest stands for a token or key in a cache, so that no cache holds a secret.
type digest = [sha256.Size]byte

func newCache[V any](size int) *lru.Cache[digest, V] {
	cache, _ := lru.New[digest, V](size) // only a size below 1 is an error
	return cache
}

// statusError is an answer other than 200.
type statusError int

func (e statusError) Error() string { return fmt.Sprintf("it answered with status %d", int(e)) }

// getJSON decodes the answer at a URL. Its errors leave out the URL, whose query may hold a secret.
func getJSON(ctx context.Context, client *http.Client, address string, header http.Header, maxBytes int64, into any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return withoutURL(err)
	}
	maps.Copy(request.Header, header)
	response, err := client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxBytes+1))
	switch {
	case response.StatusCode != http.StatusOK:
		return statusError(response.StatusCode)
	case err != nil:
		return err
	case int64(len(text)) > maxBytes:
		return fmt.Errorf("its answer is over %d bytes", maxBytes)
	}
	decoder := json.NewDecoder(strings.NewReader(strings.TrimPrefix(string(text), "\ufeff")))
	decoder.UseNumber() // as floats, long numeric ids would merge
	if err := decoder.Decode(into); err != nil {
		return fmt.Errorf("its answer is not the JSON object that was expected: %w", err)
	}
	return nil
}

func withoutURL(err error) error {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return urlErr.Err
	}
	return err
}
