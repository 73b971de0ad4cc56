package accesslog

import (
	"bytes"
	"errors"
	"strconv"
	"time"

	"github.com/valyala/fastjson"
)

var (
	errJSON     = errors.New("it is not valid JSON")
	errDuration = errors.New("the duration is not a length of time up to 30 days (name its unit with --field duration_ms=NAME or duration_ns=NAME)")

	errCaddyAside = errors.New("it is Caddy's error or debug line for a request, which only its access line counts")

	errNoTimeField = errors.New("it has no time (name the field with --field time=NAME)")
	errNoIPField   = errors.New("it has no client address (name the field with --field ip=NAME)")
	errNoPathField = errors.New("it has no method and path (name the fields with --field method=NAME --field path=NAME)")
)

const longestDuration = 30 * 24 * time.Hour

// jsonFormat knows where the lines of a JSON log keep each value.
type jsonFormat struct {
	parser fastjson.Parser

	start, time, ip, method, path, request, host, status, user places
	durations                                                  []durationField
	// durationNamed says that a field was named in place of the usual ones.
	durationNamed bool
	extras        []places
}

type durationField struct {
	places
	unit time.Duration
}

func newJSONFormat(o Options) jsonFormat {
	of := o.Fields.of
	var extras []places
	for _, extra := range o.Extras {
		extras = append(extras, o.Fields.ofExtra(extra))
	}
	return jsonFormat{
		start: of("start"), time: of("time"), ip: of("ip"), method: of("method"), path: of("path"),
		request: of("request"), host: of("host"), status: of("status"), user: of("user"), extras: extras,
		durationNamed: o.Fields.namesRival("duration"),
		durations: []durationField{
			{of("duration"), time.Second}, {of("duration_ms"), time.Millisecond}, {of("duration_ns"), time.Nanosecond},
		},
	}
}

func (p *parser) parseJSON(line []byte, e *Entry) error {
	f := &p.json
	object, err := f.parser.ParseBytes(line)
	if err != nil {
		return errJSON
	}
	if isCaddyAside(object) {
		return errCaddyAside
	}
	if err := p.jsonTimes(object, e); err != nil {
		return err
	}
	client := f.ip.text(object)
	if client == nil {
		return errNoIPField
	}
	if err := p.setClient(e, client); err != nil {
		return err
	}
	e.Host, e.User = p.optional(f.host.text(object)), p.optional(f.user.text(object))
	if method, path := f.method.text(object), f.path.text(object); method != nil && path != nil {
		err = p.setRequest(e, method, path)
	} else if request := f.request.text(object); request != nil {
		err = p.setRequestLine(e, request)
	} else {
		err = errNoPathField
	}
	if err != nil {
		return err
	}
	for i, places := range f.extras {
		text := places.text(object)
		if text != nil && p.extras[i].Claim {
			text = places.listAsJSON(object, text)
		}
		p.setExtra(e, i, p.optional(text))
	}
	if status := f.status.text(object); status != nil {
		return e.setStatus(bytes.TrimSuffix(status, []byte(".0")))
	}
	return nil
}

func (p *parser) jsonTimes(object *fastjson.Value, e *Entry) (err error) {
	if text, unit := p.json.duration(object); text != nil {
		e.Duration, err = parseDuration(string(text), unit)
		if err != nil {
			return err
		}
	}
	if start := p.json.start.text(object); start != nil {
		e.Time, err = p.hour.parse(start)
		return err
	}
	end := p.json.time.text(object)
	if end == nil {
		return errNoTimeField
	}
	ended, err := p.hour.parse(end)
	e.Time = startBefore(ended, e.Duration)
	return err
}

func (f *jsonFormat) duration(object *fastjson.Value) (text []byte, unit time.Duration) {
	for _, field := range f.durations {
		if text := field.text(object); text != nil {
			return text, field.unit
		}
	}
	// In other logs, a field called "duration" or "latency" could be in any unit.
	switch {
	case f.durationNamed:
		return nil, 0
	case object.Exists("request", "uri"): // Caddy
		return scalarText(object.Get("duration")), time.Second
	case object.Exists("latency_human"), bytes.HasPrefix(object.GetStringBytes("msg"), []byte("REQUEST")): // echo's two loggers
		return scalarText(object.Get("latency")), time.Nanosecond
	}
	return nil, 0
}

// isCaddyAside recognises what Caddy logs about a request besides its access line, such as
// the error behind a 502. Those lines have the same request object.
func isCaddyAside(object *fastjson.Value) bool {
	logger := object.GetStringBytes("logger")
	return bytes.HasPrefix(logger, []byte("http.")) && !bytes.HasPrefix(logger, []byte("http.log.access")) && object.Exists("request")
}

func parseDuration(text string, unit time.Duration) (int64, error) {
	number, err := strconv.ParseFloat(text, 64)
	number *= float64(unit)
	if err != nil {
		var d time.Duration
		d, err = time.ParseDuration(text)
		number = float64(d)
	}
	if err == nil && number >= 0 && number <= float64(longestDuration) {
		return int64(number + 0.5), nil
	}
	return 0, errDuration
}

// text returns the first value that is there and not empty, or nil.
func (p places) text(object *fastjson.Value) []byte {
	for _, path := range p {
		if text := scalarText(object.Get(path...)); len(text) > 0 && string(text) != "-" {
			return text
		}
	}
	return nil
}

// listAsJSON returns the JSON of a list, or else otherwise.
func (p places) listAsJSON(object *fastjson.Value, otherwise []byte) []byte {
	for _, path := range p {
		if v := object.Get(path...); v != nil && v.Type() == fastjson.TypeArray {
			return v.MarshalTo(nil)
		}
	}
	return otherwise
}

// scalarText joins a list, such as the lines of a header, with commas.
func scalarText(v *fastjson.Value) (text []byte) {
	if v == nil {
		return nil
	}
	switch v.Type() {
	case fastjson.TypeString:
		return v.GetStringBytes()
	case fastjson.TypeNumber, fastjson.TypeTrue, fastjson.TypeFalse:
		return v.MarshalTo(nil)
	case fastjson.TypeArray:
		for i, item := range v.GetArray() {
			if i > 0 {
				text = append(text, ", "...)
			}
			text = append(text, scalarText(item)...)
		}
	}
	return text
}
