package conformance

import (
	"fmt"
	"net"
	"strings"

	"github.com/penstock-go/penstock/core"
)

// App is what a Harness builds. From the outside in it has: recovery that
// answers a panic with 500, Log, the layers in Use, and the routes.
type App struct {
	Engine *core.Engine
	// Log, unless nil, is called after each request with the status that an access log would show.
	Log func(status int)
	// Use is for all requests, those that match no route included.
	Use []Layer
	// Routes lists a narrower route ahead of a broader one.
	Routes []Route
}

// Layer is one middleware: the app's own if Guard is set, else the adapter's
// BeforeAuth or Require if one of those is set, else the adapter's Middleware.
type Layer struct {
	// Guard reports whether the request goes on. If not, it has answered it.
	Guard      func(Call) bool
	BeforeAuth bool
	Require    string

	// Identity, Reject and Admission stand for the options WithIdentity,
	// WithRejectHandler and WithAdmission, where they are set.
	Identity  func(Call) core.Identity
	Reject    func(Call, *core.Rejection)
	Admission bool
}

// Route is one handler, behind the layers in Use.
type Route struct {
	// Method is "" for all methods.
	Method string
	// Path has ":name" for a segment and a last "*" for the rest.
	Path   string
	Use    []Layer
	Handle func(Call)
}

// Pattern spells Path for a router, given its format for a parameter, such as
// "{%s}", and its name for the rest, such as "{rest...}".
func (r Route) Pattern(parameter, rest string) string {
	segments := strings.Split(r.Path, "/")
	for i, segment := range segments {
		if name, ok := strings.CutPrefix(segment, ":"); ok {
			segments[i] = fmt.Sprintf(parameter, name)
		} else if segment == "*" {
			segments[i] = rest
		}
	}
	return strings.Join(segments, "/")
}

// Call is a request as the app sees it. Each method does its job in the way
// that the framework's users would.
type Call interface {
	Header(name string) string
	// Param is a parameter of the route, as the router gives it.
	Param(name string) string
	Body() ([]byte, error)
	// Bind is the framework's binding of a request to a struct.
	Bind(*Login) error
	// FormValue is the framework's look-up of one field of a form or query.
	FormValue(name string) string
	// Admission is the adapter's From.
	Admission() *core.Admission

	Respond(status int, body string)
	// Fail ends the handler with the framework's error for a status.
	Fail(status int)
	// Stream answers 200 with what write sends, each piece flushed. write may
	// run after the handler has returned.
	Stream(write func(send func(string) error))
	// Upgrade answers 101 for a websocket and hands the connection to serve,
	// which closes it. If detach is set, the handler does not wait for serve.
	Upgrade(serve func(net.Conn), detach bool)
}

// Rerouter is a Call whose framework can send a request through the app again.
type Rerouter interface {
	Reroute(path string)
}

// HeaderAdder is a Call that can add a line to the response's header. The cases about CORS need one.
type HeaderAdder interface {
	AddHeader(name, value string)
}

// Login is what Call.Bind fills in.
type Login struct {
	Email string `json:"email" form:"email" query:"email" xml:"email"`
	User  struct {
		Name string `json:"name" form:"name" query:"name" xml:"name"`
	} `json:"user" form:"user" query:"user" xml:"user"`
}
