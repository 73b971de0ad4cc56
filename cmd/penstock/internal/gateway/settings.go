package gateway

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/net/http/httpguts"

	"github.com/penstock-go/penstock/cmd/penstock/internal/gateway/identity"
	"github.com/penstock-go/penstock/cmd/penstock/internal/gateway/proxy"
)

const (
	jwtSecretVariable  = "PENSTOCK_JWT_SECRET"
	redisURLVariable   = "PENSTOCK_REDIS_URL"
	adminTokenVariable = "PENSTOCK_ADMIN_TOKEN"
)

// defaultIdleTimeout is above the 600 seconds for which Google's load balancers keep a
// connection. If the gateway closed first, a request sent at that moment would be lost.
const defaultIdleTimeout = 620 * time.Second

// settings is the command line.
type settings struct {
	path              string
	listen            string
	upstreamSpecs     []string
	proxy             proxy.Config
	certFile, keyFile string

	jwt    jwtSettings
	lookup identity.LookupConfig

	eventsPath string

	redisURL     string
	redisSecret  secret
	namespace    string
	redisTimeout time.Duration

	adminListen string
	adminToken  secret

	clientTimeout, idleTimeout, drainTimeout time.Duration
	logJSON                                  bool
}

type jwtSettings struct {
	secret  secret
	jwksURL string
	identity.TokenRules
}

func (s *jwtSettings) given() bool { return s.secret.given() || s.jwksURL != "" }

func (s *settings) identifies() bool { return s.jwt.given() || s.lookup.URL != "" }

func (s *settings) usesRedis() bool { return s.redisURL != "" || s.redisSecret.given() }

func (s *settings) declare(flags *pflag.FlagSet) {
	secretFlag := func(into *secret, flag, variable, what string) {
		into.flag, into.variable = flag, variable
		flags.StringVar(&into.file, flag, "", "`FILE` with "+what+", in place of "+variable)
	}
	flags.SortFlags = false
	flags.StringVar(&s.listen, "listen", ":8080", "`ADDR` to serve callers on")
	flags.StringArrayVar(&s.upstreamSpecs, "upstream", nil, "a service, as `[/prefix=]URL`; the longest prefix wins (repeatable)")
	flags.BoolVar(&s.proxy.RewriteHost, "rewrite-host", false, "send the upstream's own name as Host, not the caller's")
	flags.StringVar(&s.certFile, "tls-cert", "", "PEM `FILE` with the certificate chain, to serve HTTPS")
	flags.StringVar(&s.keyFile, "tls-key", "", "PEM `FILE` with the certificate's key")

	secretFlag(&s.jwt.secret, "jwt-secret-file", jwtSecretVariable, "the secret that signs tokens")
	flags.StringVar(&s.jwt.jwksURL, "jwks-url", "", "`URL` of the public keys that sign tokens")
	flags.StringVar(&s.jwt.Issuer, "jwt-issuer", "", "the `ISSUER` that tokens must name")
	flags.StringArrayVar(&s.jwt.Audiences, "jwt-audience", nil, "an `AUDIENCE` that tokens may name (repeatable)")
	flags.StringSliceVar(&s.jwt.Algorithms, "jwt-algorithm", nil, "the `ALGORITHM` of tokens (default HS256 with a secret, RS256 with a JWKS)")

	flags.StringVar(&s.lookup.URL, "identity-url", "", "`URL` of your service that says whose an API key is")
	flags.StringSliceVar(&s.lookup.Headers, "identity-header", []string{"Authorization", "X-Api-Key", "X-Goog-Api-Key"}, "the `HEADER` that holds an API key (repeatable)")
	flags.DurationVar(&s.lookup.TTL, "identity-ttl", time.Minute, "how long an answer of --identity-url is used before it is asked again")

	flags.StringSliceVar(&s.proxy.SettleLLM, "settle-llm", nil, "settle this `POLICY` from the usage in OpenAI's, Anthropic's and Gemini's answers (repeatable)")
	flags.StringVar(&s.eventsPath, "events", "", "`FILE` to append each final charge and each notify threshold to, as JSON lines")

	flags.StringVar(&s.redisURL, "redis", "", "`URL` of a Redis to share the counts in, without a password")
	secretFlag(&s.redisSecret, "redis-url-file", redisURLVariable, "a Redis URL that has a password")
	flags.StringVar(&s.namespace, "redis-namespace", "gateway", "gateways with the same `NAME` share their counts")
	flags.DurationVar(&s.redisTimeout, "redis-timeout", 100*time.Millisecond, "longest wait for Redis, before on_store_error applies")

	flags.StringVar(&s.adminListen, "admin-listen", "", "`ADDR` to serve /metrics, /healthz and the operator's page on")
	secretFlag(&s.adminToken, "admin-token-file", adminTokenVariable, "the token for the operator's page")

	flags.DurationVar(&s.clientTimeout, "client-timeout", 30*time.Second, "longest that a caller may stall while sending or reading")
	flags.DurationVar(&s.idleTimeout, "idle-timeout", defaultIdleTimeout, "how long a connection with no request is kept; longer than a load balancer keeps it")
	flags.DurationVar(&s.proxy.UpstreamTimeout, "upstream-timeout", 5*time.Minute, "longest wait for an upstream to begin its answer")
	flags.DurationVar(&s.drainTimeout, "drain-timeout", 25*time.Second, "longest wait for requests to finish after SIGTERM")
	flags.BoolVar(&s.logJSON, "log-json", false, "log in JSON")
}

// check finds the mistakes that need no file to be read, and completes the settings.
func (s *settings) check(flags *pflag.FlagSet) error {
	var err error
	s.proxy.Upstreams, err = proxy.ParseUpstreams(s.upstreamSpecs)
	problems := []error{err, s.jwt.check(), s.checkLookup(flags), s.checkRedis(flags), checkAddress("--listen", &s.listen)}
	flags.Visit(func(f *pflag.Flag) {
		// An unset shell variable must not turn off TLS or shared counting unseen.
		if text := f.Value.String(); text == "" || text == "[]" {
			problems = append(problems, fmt.Errorf("--%s is empty", f.Name))
		} else if d, err := flags.GetDuration(f.Name); err == nil && d <= 0 {
			problems = append(problems, fmt.Errorf("--%s must be above zero", f.Name))
		}
	})
	if (s.certFile == "") != (s.keyFile == "") {
		problems = append(problems, errors.New("--tls-cert and --tls-key go together"))
	}
	if s.adminListen != "" {
		problems = append(problems, checkAddress("--admin-listen", &s.adminListen))
	} else if s.adminToken.file != "" {
		problems = append(problems, errors.New("--admin-token-file needs --admin-listen"))
	}
	return errors.Join(problems...)
}

func checkAddress(flag string, address *string) error {
	if _, err := strconv.ParseUint(*address, 10, 16); err == nil {
		*address = ":" + *address
	}
	if _, _, err := net.SplitHostPort(*address); err != nil || strings.Contains(*address, "/") {
		return fmt.Errorf("%s %q: write it as :8080 or 127.0.0.1:8080", flag, *address)
	}
	return nil
}

// checkURL does not repeat the URL, which may hold a secret.
func checkURL(flag, text string) error {
	u, err := url.Parse(text)
	if err != nil || (u.Scheme != "https" && u.Scheme != "http") || u.Host == "" || u.User != nil {
		return fmt.Errorf("%s: write it as https://host/path, with no user name or password", flag)
	}
	return nil
}

func (s *settings) checkLookup(flags *pflag.FlagSet) error {
	if s.lookup.URL == "" {
		if flags.Changed("identity-header") || flags.Changed("identity-ttl") {
			return errors.New("--identity-header and --identity-ttl need --identity-url")
		}
		return nil
	}
	for i, name := range s.lookup.Headers {
		name = strings.TrimSpace(name)
		if !httpguts.ValidHeaderFieldName(name) {
			return errors.New("--identity-header takes a header's name alone, such as X-Api-Key")
		}
		s.lookup.Headers[i] = http.CanonicalHeaderKey(name)
	}
	return checkURL("--identity-url", s.lookup.URL)
}

func (s *settings) checkRedis(flags *pflag.FlagSet) error {
	switch {
	case strings.Contains(s.redisURL, "@") || strings.Contains(s.redisURL, "password="):
		return fmt.Errorf("--redis takes no credentials, as others can read a command line; put the whole URL in %s or in --redis-url-file", redisURLVariable)
	case s.redisURL != "" && s.redisSecret.given():
		return fmt.Errorf("--redis and %s both name a Redis; keep one", s.redisSecret)
	case !s.usesRedis() && (flags.Changed("redis-namespace") || flags.Changed("redis-timeout")):
		return fmt.Errorf("--redis-namespace and --redis-timeout need --redis or %s", redisURLVariable)
	}
	return nil
}

// The first of each kind is the default. The kinds never mix, so no public key can be taken for a secret.
var (
	secretAlgorithms = []string{"HS256", "HS384", "HS512"}
	publicAlgorithms = []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}
)

const jwtKeysHint = "--jwks-url, --jwt-secret-file or " + jwtSecretVariable

func (s *jwtSettings) check() error {
	switch {
	case !s.given() && (s.Issuer != "" || len(s.Audiences)+len(s.Algorithms) > 0):
		return errors.New("to verify tokens the gateway needs their keys: give " + jwtKeysHint)
	case !s.given():
		return nil
	case s.secret.given() && s.jwksURL != "":
		return fmt.Errorf("--jwks-url and %s both give the keys of tokens; keep one", s.secret)
	case s.Issuer == "" || len(s.Audiences) == 0 || slices.Contains(s.Audiences, ""):
		return errors.New("to verify tokens the gateway needs --jwt-issuer and --jwt-audience, or a token made for another service would pass")
	}
	allowed, source := secretAlgorithms, "a secret"
	if s.jwksURL != "" {
		allowed, source = publicAlgorithms, "a JWKS"
		if err := checkURL("--jwks-url", s.jwksURL); err != nil {
			return err
		}
	}
	if len(s.Algorithms) == 0 {
		s.Algorithms = []string{allowed[0]}
	}
	for i, name := range s.Algorithms {
		known := slices.IndexFunc(allowed, func(a string) bool { return strings.EqualFold(a, strings.TrimSpace(name)) })
		if known < 0 {
			return fmt.Errorf("--jwt-algorithm %q: with %s, choose from %s", name, source, strings.Join(allowed, ", "))
		}
		s.Algorithms[i] = allowed[known]
	}
	return nil
}
