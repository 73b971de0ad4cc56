package ginlimit

import (
	"github.com/gin-gonic/gin"

	"github.com/penstock-go/penstock/adapters/internal/nethttp"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/driver"
)

const admissionKey = "penstock/admission"

// From returns the request's admission, which stays valid after the handler has
// returned; c does not, unless it is a Copy. Without an admission it returns nil,
// whose methods return core.ErrNoAdmission.
func From(c *gin.Context) *core.Admission {
	if value, ok := c.Get(admissionKey); ok {
		return value.(*core.Admission)
	}
	// HandleContext clears the keys, and may lead to a route with no middleware to set them again.
	if f := flights.Rejoin(c, c.Request); f != nil {
		defer f.Leave()
		return f.Exchange.Admission()
	}
	return nethttp.AdmissionOf(c.Request)
}

type flight = nethttp.Flight[gin.Context, *gin.Context]

var flights nethttp.Flights[gin.Context, *gin.Context]

func handler(l *limiter) gin.HandlerFunc {
	return func(c *gin.Context) {
		f := flights.Enter(c, c, c.Request)
		defer f.Leave()
		x := &f.Exchange
		switch outcome := l.Decide(&f.Visit.Visit, request{f}); {
		case outcome == driver.Admitted:
			admit(c, f)
		case outcome == driver.Refused && l.Reject != nil:
			c.Abort()
			c.Status(x.Status())
			l.Reject(c, nethttp.Rejection(c.Writer, x))
		default:
			c.Abort()
			nethttp.Respond(c.Writer, x)
		}
	}
}

func admit(c *gin.Context, f *flight) {
	x := &f.Exchange
	x.SetHeaders(c.Writer.Header())
	if admission := x.Admission(); admission != nil {
		c.Set(admissionKey, admission)
	}
	if len(f.Endings) > 0 {
		watchAgain(c, f.Endings)
	}
	if hold := x.Hold(); hold != nil {
		nextHolding(c, f, hold)
	} else {
		c.Next()
	}
}

type request struct{ *flight }

// Body prefers what ShouldBindBodyWith has kept, as the handler will.
func (r request) Body(limit int64) ([]byte, error) {
	kept, _ := r.Context.Get(gin.BodyBytesKey)
	if data, ok := kept.([]byte); ok && data != nil {
		return data, nil
	}
	return r.flight.Body(limit)
}
