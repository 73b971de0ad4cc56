package gateway

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync/atomic"

	"github.com/golang-jwt/jwt/v5"
)

// secret is a value that comes from a file or the environment, as any user of the machine can read a command line.
type secret struct {
	variable, flag string
	file           string
}

// given counts an empty variable too: a secret that a deployment failed to fill in is an error, not a choice.
func (s secret) given() bool {
	_, set := os.LookupEnv(s.variable)
	return set || s.file != ""
}

func (s secret) String() string {
	if s.file != "" {
		return "--" + s.flag
	}
	return s.variable
}

// read prefers the file, and drops the byte order mark and line ending that an editor adds.
func (s secret) read(shortest int) (string, error) {
	text := os.Getenv(s.variable)
	if s.file != "" {
		content, err := os.ReadFile(s.file)
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			return "", fmt.Errorf("%s: %w", s, pathErr.Err) // without the name, which may be the secret itself by mistake
		} else if err != nil {
			return "", err
		}
		text = string(content)
	}
	switch text = strings.TrimRight(strings.TrimPrefix(text, "\ufeff"), "\r\n"); {
	case text == "":
		return "", fmt.Errorf("%s is empty", s)
	case len(text) < shortest:
		return "", fmt.Errorf("%s has %d bytes, which could be guessed; it needs at least %d", s, len(text), shortest)
	}
	return text, nil
}

// shortestSharedKey is what RFC 7518 asks of HS256.
const shortestSharedKey = 32

// sharedKey is the keySource of tokens that are signed with a secret.
type sharedKey struct {
	secret secret
	keys   atomic.Pointer[keySet]
}

func (k *sharedKey) current() *keySet { return k.keys.Load() }

func (k *sharedKey) renewed() *keySet { return k.current() }

func (k *sharedKey) reload() error {
	text, err := k.secret.read(shortestSharedKey)
	if old := k.current(); err == nil && (old == nil || old.contents != text) {
		k.keys.Store(&keySet{contents: text, find: func(*jwt.Token) (any, error) { return []byte(text), nil }})
	}
	return err
}
