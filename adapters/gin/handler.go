package ginlimit

import (
	"github.com/gin-gonic/gin"

	"github.com/penstock-go/penstock/adapters/kit/httpkit"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/driver"
)

const admissionKey = "github.com/penstock-go/penstock/admission"

// From returns the request's admission, which stays valid after the handler has
// returned; c does not, unless it is a Copy. Without an admission it returns nil,
// whose methods return core.ErrNoAdmission.
func From(c *gin.Context) *core.Admission {
	if value, ok := c.Get(admissionKey); ok {
		return value.(*core.Admission)
	}
	// HandleContext clears the keys, and may lead to a route with no middleware to set them again.
	if x := exchanges.Rejoin(c, c.Request); x != nil {
		defer x.Leave()
		return x.Admission()
	}
	return httpkit.From(c.Request)
}

type exchange = httpkit.Exchange[*gin.Context]

var exchanges = httpkit.Exchanges[*gin.Context]{KeptBody: keptBody}

// keptBody returns what ShouldBindBodyWith has kept, which the handler will use in place of the body.
func keptBody(c *gin.Context) []byte {
	kept, _ := c.Get(gin.BodyBytesKey)
	data, _ := kept.([]byte)
	return data
}

func handler(m *mount) gin.HandlerFunc {
	return func(c *gin.Context) {
		x := exchanges.Enter(c, c, c.Writer, c.Request)
		defer x.Leave()
		if m.AdmitDirectly(&x.Exchange, x, c.Writer.Header()) {
			c.Next()
			return
		}
		outcome := m.Decide(&x.Exchange, x)
		switch {
		case outcome == driver.Admitted:
			admit(c, x)
		case outcome == driver.Refused && m.Reject != nil:
			c.Abort()
			c.Status(x.Status())
			m.Reject(c, x.Reject())
		default:
			c.Abort()
			x.Respond()
		}
	}
}

func admit(c *gin.Context, x *exchange) {
	x.SetHeaders(c.Writer.Header())
	if admission := x.Admission(); admission != nil {
		c.Set(admissionKey, admission)
	}
	if len(x.Holds) > 0 {
		watchAgain(c, x.Holds)
	}
	if x.Hold() == nil {
		c.Next()
		return
	}
	nextHolding(c, x)
}
