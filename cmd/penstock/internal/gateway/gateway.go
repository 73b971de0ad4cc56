package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	httplimit "github.com/penstock-go/penstock/adapters/stdlib"
	"github.com/penstock-go/penstock/cmd/penstock/internal/gateway/events"
	"github.com/penstock-go/penstock/cmd/penstock/internal/gateway/identity"
	"github.com/penstock-go/penstock/cmd/penstock/internal/gateway/proxy"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/driver"
	"github.com/penstock-go/penstock/core/redisstore"
	"github.com/penstock-go/penstock/dsl"
)

// gateway is everything behind the listeners.
type gateway struct {
	*settings
	logger  *slog.Logger
	engine  *core.Engine
	callers identity.Sources
	events  *events.File // nil unless it was asked for
	// public serves callers; operator is nil unless it was asked for.
	public, operator http.Handler
	certificate      atomic.Pointer[tls.Certificate]
	draining         atomic.Bool
	closers          []func()
}

// ballast is never touched. A proxy keeps so little that the collector would run
// dozens of times a second; unlike a higher GOGC, this does not grow with the key table.
var ballast = sync.OnceValue(func() []byte {
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") != "" {
		return nil
	}
	return make([]byte, 32<<20)
})

func open(s *settings, logger *slog.Logger) (*gateway, error) {
	ballast()
	g := &gateway{settings: s, logger: logger}
	for _, step := range []func() error{g.loadCertificate, g.openEvents, g.openEngine, g.checkSettleLLM, g.openIdentity, g.openOperator, g.openPublic} {
		if err := step(); err != nil {
			g.close()
			return nil, err
		}
	}
	return g, nil
}

func (g *gateway) close() {
	for _, closer := range slices.Backward(g.closers) {
		closer()
	}
}

func (g *gateway) loadCertificate() error {
	if g.certFile == "" {
		return nil
	}
	certificate, err := tls.LoadX509KeyPair(g.certFile, g.keyFile)
	if err != nil {
		return fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	g.certificate.Store(&certificate)
	return nil
}

// openEvents comes before the engine, so that the file is closed after the last settlement.
func (g *gateway) openEvents() error {
	if g.eventsPath == "" {
		return nil
	}
	file, err := events.Open(g.eventsPath, g.logger)
	if err != nil {
		return fmt.Errorf("--events: %w", err)
	}
	g.events = file
	g.closers = append(g.closers, func() {
		if err := file.Close(); err != nil {
			g.logger.Error("penstock: the file of events is incomplete", "error", err)
		}
	})
	return nil
}

func (g *gateway) openEngine() error {
	document, err := dsl.Read(g.path)
	if err != nil {
		return err
	}
	options := []core.Option{core.WithLogger(g.logger)}
	if g.events != nil {
		options = append(options, g.events.Options()...)
	}
	if g.usesRedis() {
		store, err := g.openStore()
		if err != nil {
			return err
		}
		options = append(options, core.WithStore(store))
	}
	g.engine, err = core.New(document.Config, options...)
	if err == nil {
		g.closers = append(g.closers, func() { g.engine.Close() })
		if !g.identifies() {
			err = checkAnonymous(document.Config)
		}
	}
	if mistakes, ok := errors.AsType[*core.ConfigError](err); ok {
		return document.Locate(inGatewayTerms(mistakes.Problems))
	}
	return err
}

// checkAnonymous returns the error at which a middleware with no identity would panic.
// It has an engine of its own, as a spare mount would cost every request.
func checkAnonymous(cfg core.Config) error {
	trial, err := core.New(cfg, core.InMemory())
	if err != nil {
		return err
	}
	defer trial.Close()
	_, err = driver.NewMount(trial, driver.MountConfig{})
	return err
}

func (g *gateway) checkSettleLLM() error {
	var settling []string
	for _, policy := range g.engine.Config().Policies {
		if policy.Estimate.IsSet() {
			settling = append(settling, policy.Name)
		}
	}
	for _, name := range g.proxy.SettleLLM {
		if !slices.Contains(settling, name) {
			return fmt.Errorf("--settle-llm %q: the file has no policy of that name with an estimate; those with one are %q", name, settling)
		}
	}
	return nil
}

// inGatewayTerms replaces the advice that is meant for a Go program.
func inGatewayTerms(problems []core.Problem) []core.Problem {
	for i := range problems {
		switch p := &problems[i]; p.Summary {
		case "Identity needed":
			p.Detail = "This reads user or claim, but the gateway verifies no tokens. Give it --jwt-issuer, --jwt-audience, and " + jwtKeysHint +
				"; or --identity-url, for API keys."
		case "Quota without a store":
			p.Detail = `Every restart would wipe this quota of more than a day. Give the gateway --redis, or accept the loss with scope = "instance".`
		}
	}
	return problems
}

func (g *gateway) openStore() (*redisstore.Store, error) {
	address := g.redisURL
	if address == "" {
		var err error
		address, err = g.redisSecret.read(1)
		if err != nil {
			return nil, err
		}
	}
	client, err := redisstore.Connect(address)
	if err != nil {
		return nil, err
	}
	store := redisstore.New(client, g.namespace, redisstore.WithTimeout(g.redisTimeout))
	g.closers = append(g.closers, func() {
		defer client.Close()
		ctx, cancel := context.WithTimeout(context.Background(), cleanupTime)
		defer cancel()
		if err := store.Drain(ctx); err != nil {
			g.logger.Error("penstock: some use or settlements never reached Redis", "error", err)
		}
	})
	return store, nil
}

// go-redis writes a line to stderr for each failed dial. The engine logs the failure itself, at a limited rate.
func init() { redis.SetLogger(silence{}) }

type silence struct{}

func (silence) Printf(context.Context, string, ...any) {}

// shortestSharedKey is what RFC 7518 asks of HS256.
const shortestSharedKey = 32

func (g *gateway) openIdentity() error {
	ctx, cancel := context.WithCancel(context.Background())
	g.closers = append(g.closers, cancel)
	if g.lookup.URL != "" {
		g.callers.Lookup = identity.NewLookup(ctx, g.lookup, g.logger)
	}
	var keys identity.Keys
	switch {
	case g.jwt.jwksURL != "":
		keys = identity.WatchJWKS(ctx, g.jwt.jwksURL, http.DefaultClient, g.logger)
	case g.jwt.secret.given():
		keys = identity.SharedKey(func() (string, error) { return g.jwt.secret.read(shortestSharedKey) })
		if err := keys.Reload(); err != nil {
			return err
		}
	default:
		return nil
	}
	g.callers.Tokens = identity.NewVerifier(keys, g.jwt.TokenRules, g.logger)
	return nil
}

func (g *gateway) openPublic() error {
	forward := proxy.New(g.engine, g.proxy, g.logger)
	g.closers = append(g.closers, forward.Close)
	// An upstream may reset any policy, so every request has an Admission.
	var limited http.Handler
	if g.identifies() {
		identify := httplimit.WithIdentity(g.callers.Identify)
		limited = g.behindBeforeAuth(httplimit.Middleware(g.engine, httplimit.WithAdmission(), identify)(forward))
	} else {
		limited = httplimit.Middleware(g.engine, httplimit.WithAdmission())(forward)
	}
	g.public = proxy.Front(limited, proxy.Timeouts{Stall: g.clientTimeout, Idle: g.idleTimeout})
	return dsl.Watch(context.Background(), g.engine, g.path) // ends with the engine
}

// behindBeforeAuth spares requests the second middleware while the file has no use for it.
// One that passes by just as a reload adds such a policy is counted for it by next.
func (g *gateway) behindBeforeAuth(next http.Handler) http.Handler {
	guarded := httplimit.BeforeAuth(g.engine, httplimit.WithAdmission())(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		policies := g.engine.Config().Policies
		for i := range policies {
			if policies[i].BeforeAuth {
				guarded.ServeHTTP(w, r)
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}

// reload rereads what can change while the gateway runs. What fails stays as it was.
func (g *gateway) reload() {
	_ = dsl.Reload(g.engine, g.path) // the engine logs the outcome
	if err := g.loadCertificate(); err != nil {
		g.logger.Error("penstock: reload failed; the old certificate stays in use", "error", err)
	}
	if g.events != nil {
		if err := g.events.Reopen(); err != nil {
			g.logger.Error("penstock: reopening the file of events failed", "error", err)
		}
	}
	if g.callers.Tokens != nil {
		if err := g.callers.Tokens.Reload(); err != nil {
			g.logger.Error("penstock: reload failed; the old secret stays in use", "error", err)
		}
	}
}
