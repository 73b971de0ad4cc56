package request

import (
	"net/netip"

	"github.com/penstock-go/penstock/core/internal/bodyfield"
	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/routes"
)

// Mount is one place where requests are read.
type Mount struct {
	plan.Mount
	Decider *decide.Decider
	// Hints is nil if mistakes of set-up are not to be logged.
	Hints *Hints
	// Patience is that of the mount's charges.
	Patience decide.Patience
}

// identifies reports whether the mount may ask who is calling.
func (m *Mount) identifies() bool { return m.Identity && !m.BeforeAuth }

// Reader reads one request at a time, and each costly value of it only once.
// The zero value is ready for Begin.
type Reader struct {
	Source
	mount   *Mount
	version *decide.Version
	plan    *plan.Plan
	method  string
	bound   *plan.Bound
	progress

	// identity stays from one mount to the next once somebody has been found.
	identity Identity
	addr     netip.Addr
	body     body
	matcher  routes.Matcher
	binder   plan.Binder
	// keys holds the bytes of the keys that the store will need.
	keys []byte

	// given is nil for a request. For a job it has the values.
	given *Given
}

// progress is how far the reading has come at this mount.
type progress struct {
	// route is the one whose parameters expressions see. It is nil for a global policy.
	route *plan.Route
	// override is the method that routes and expressions see in place of the request's own, or "".
	override string
	// err is set once an expression has read a value that a handler might see differently.
	err *bodyfield.Error
	// formMayOverride says that the body has yet to be searched for such a method.
	formMayOverride bool
	// inKey says that the expression being read is a key.
	inKey bool

	hasAddr, hasMatches, hasBody, hasIdentity bool
}

// Begin starts on a request at a mount, under a version of the config.
// method is the source's, which the caller may have asked for already.
func (r *Reader) Begin(m *Mount, version *decide.Version, source Source, method string) {
	r.Source, r.mount, r.version, r.plan, r.method = source, m, version, version.Plan, method
}

// Leave readies the Reader for the request's next mount.
func (r *Reader) Leave(sameEngine bool) {
	r.progress = progress{}
	if !sameEngine {
		r.identity = Identity{} // another engine has its own idea of who is calling
	}
}

// Reload goes on with the same request under another version of the config.
func (r *Reader) Reload(version *decide.Version) {
	r.version, r.plan = version, version.Plan
	r.hasMatches, r.route = false, nil
}

// Err is not nil if the request cannot be read safely, and has to be answered with that error.
func (r *Reader) Err() *bodyfield.Error { return r.err }

// Found returns who the mounts so far have found to be calling, for Resume.
func (r *Reader) Found() Identity { return r.identity }

// Resume has a Reader that was Reset go on from where another left the request.
func (r *Reader) Resume(found Identity) { r.identity = found }

// longestKeptKeys keeps one request with a long key from making a pooled Reader large for good.
const longestKeptKeys = 4096

// Reset lets go of the request.
func (r *Reader) Reset() {
	// Search and Resume may have come without a Begin.
	r.hasMatches, r.identity = false, Identity{}
	if r.Source != nil {
		r.end()
	}
}

// end is the counterpart of Begin.
func (r *Reader) end() {
	r.progress = progress{}
	r.Source, r.keys = nil, r.keys[:0]
	if cap(r.keys) > longestKeptKeys {
		r.keys = nil
	}
	if r.body.content != nil {
		r.body = body{}
	}
}
