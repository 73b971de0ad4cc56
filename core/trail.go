package core

// Trail is what later mounts and the handler need to know of a request, for an
// adapter that cannot hand them the Exchange itself. It must not be copied.
type Trail struct {
	engine    *Engine
	identity  Identity
	admission *Admission
	// charged is what has been charged since before, which may be nil.
	before  *Trail
	charged []record
	first   [1]record // spares the usual single policy an allocation
}

// NeedsTrail reports whether anything could have a use for the Trail of an Admitted request.
func (x *Exchange) NeedsTrail() bool {
	return x.admission != nil || len(x.earlier) > 0 || x.engine.mounts.Load() > 1
}

// SaveTrail fills in a zero Trail.
func (x *Exchange) SaveTrail(t *Trail) {
	t.engine, t.identity, t.admission, t.before = x.engine, x.view.identity, x.admission, x.resumed
	t.charged = appendRecords(append(t.first[:0], x.earlier[x.resumedRecords:]...), x.claims)
}

// Admission is Exchange.Admission.
func (t *Trail) Admission() *Admission { return t.admission }

// Resume has a fresh Exchange go on from where an earlier mount left the request.
func (x *Exchange) Resume(t *Trail) {
	x.Reset()
	x.engine, x.view.identity, x.admission = t.engine, t.identity, t.admission
	x.earlier = t.appendCharged(x.earlier)
	x.resumed, x.resumedRecords = t, len(x.earlier)
}

func (t *Trail) appendCharged(records []record) []record {
	if t.before != nil {
		records = t.before.appendCharged(records)
	}
	return append(records, t.charged...)
}
