package plan

import (
	"fmt"
	"net/url"
	"strings"
	"unicode"
)

// CORS says which pages on other origins may read a refusal.
type CORS struct {
	// Off leaves a refusal's CORS headers to the application.
	Off bool
	// Origins may read it with credentials, and no others at all. If it is nil,
	// every origin may read it without credentials.
	Origins map[string]bool
}

var defaultPorts = map[string]string{"http": ":80", "https": ":443"}

// Allow adds one of the Origins, in the spelling that a browser sends.
func (c *CORS) Allow(origin string) error {
	if strings.Contains(origin, "*") {
		return fmt.Errorf("%q has a wildcard. List each origin, or remove cors_origins to let every page read a refusal without credentials", origin)
	}
	u, err := url.Parse(strings.TrimSuffix(strings.ToLower(origin), "/"))
	isASCII := !strings.ContainsFunc(origin, func(r rune) bool { return r > unicode.MaxASCII })
	if err != nil || !isASCII || u.Hostname() == "" || u.Scheme == "" || u.String() != u.Scheme+"://"+u.Host {
		return fmt.Errorf(`%q is not an origin. Write a scheme, a host in ASCII and perhaps a port, as in "https://app.example.com"`, origin)
	}
	if c.Origins == nil {
		c.Origins = make(map[string]bool)
	}
	c.Origins[strings.TrimSuffix(u.String(), defaultPorts[u.Scheme])] = true
	return nil
}
