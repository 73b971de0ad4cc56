package queue

import (
	"cmp"
	"math"
)

// This file decides the order of service among priorities and tenants.
//
// It is fair queueing. Each tenant's account adds up the service that it has had,
// divided by its weight, and the tenant with least goes next. An account that
// starts to wait is first brought up to the line's pace, which is the service of
// the tenant that went last. So a tenant saves nothing up by staying away.

type accountKey struct {
	line     lineKey
	priority int64
	tenant   uint64
}

// account is one tenant's requests for one key, at one priority. It exists while
// the tenant waits or holds permits.
type account struct {
	key accountKey
	// held is the concurrency permits that it has out.
	held int64
	// service is the cost granted, or for concurrency the time for which permits
	// were held, over the weight. It has a meaning only within one line.
	service float64
	// line is the latest in which the account has waited.
	line *line

	// waiting is the permits that its waiters ask for, and latest the arrival of the last to join.
	waiting int64
	latest  uint64
	// flows has one flow for each lane in which it waits.
	flows []*flow
	index int // in line.accounts
}

// before puts first the account that a full line refuses from.
func (a *account) before(other *account) bool {
	return cmp.Or(
		cmp.Compare(a.key.priority, other.key.priority),
		cmp.Compare(other.waiting, a.waiting),
		cmp.Compare(other.latest, a.latest),
	) < 0
}

func (a *account) position() *int { return &a.index }

// take notes a grant.
func (a *account) take(p *Place) {
	switch {
	case p.Share.Weight == 0:
	case p.Concurrency:
		a.held += p.Cost
	default:
		a.service += float64(p.Cost) / p.Share.Weight
	}
	a.reorder()
}

// reorder must follow each change to what the account's rank is made of.
func (a *account) reorder() {
	for _, f := range a.flows {
		f.lane.flows.update(f)
	}
}

// rank is a request's position in the order of service.
type rank struct {
	priority int64
	// holding is the permits that its tenant holds for each unit of weight. It is
	// rounded down, which leaves it to service to share out the odd permits over time.
	holding float64
	service float64
	// turn is the arrival, negated where the newest goes first.
	turn int64
}

func (r rank) before(other rank) bool {
	return cmp.Or(
		cmp.Compare(other.priority, r.priority),
		cmp.Compare(r.holding, other.holding),
		cmp.Compare(r.service, other.service),
		cmp.Compare(r.turn, other.turn),
	) < 0
}

// rankOf is the rank of a request that is the next of its account, which may be nil.
func (l *line) rankOf(p *Place, a *account, arrival uint64) rank {
	r := rank{priority: p.Share.Priority, turn: int64(arrival)}
	if l.newestFirst {
		r.turn = -r.turn
	}
	if p.Share.Weight == 0 {
		return r
	}
	r.service = l.serviceOf(a, p.Share.Priority)
	switch {
	case !p.Concurrency:
		r.service += float64(p.Cost) / p.Share.Weight
	case a != nil:
		r.holding = math.Floor(float64(a.held) / p.Share.Weight)
	}
	return r
}

// serviceOf is the service that an account has, or would have if it began to wait. The account may be nil.
func (l *line) serviceOf(a *account, priority int64) float64 {
	switch {
	case a == nil || a.line != l:
		return l.pace[priority]
	case a.waiting == 0:
		return max(a.service, l.pace[priority])
	}
	return a.service
}

// Granted tells a queue with tenants of a grant, whether the request has waited or not.
func (r *Room) Granted(p *Place) {
	if !p.Concurrency && !r.MayHave(p.Gate, p.Hash) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	a, l := r.account(p), r.lines[p.lineKey()]
	if l != nil {
		a.service, a.line = l.serviceOf(a, p.Share.Priority), l
	}
	a.take(p)
	if l != nil {
		l.keepPace(a)
	}
	r.closeIfIdle(a)
}

// Released tells a queue with tenants that the concurrency permits of a grant are back.
func (r *Room) Released(p *Place, grantedAt int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	a := r.account(p)
	a.held = max(a.held-p.Cost, 0)
	if l := r.lines[p.lineKey()]; l != nil {
		// Permits that were held while nobody waited were taken from nobody.
		contested := max(r.clock.Now()-max(grantedAt, l.opened), 1)
		if a.line != l {
			a.service, a.line = l.pace[p.Share.Priority], l
		}
		a.service += float64(contested) * float64(p.Cost) / p.Share.Weight
	}
	a.reorder()
	r.closeIfIdle(a)
}

func (l *line) keepPace(served *account) {
	if l.pace == nil {
		l.pace = make(map[int64]float64)
	}
	priority := served.key.priority
	l.pace[priority] = max(l.pace[priority], served.service)
}

// account finds a request's account, or opens it.
func (r *Room) account(p *Place) *account {
	key := p.accountKey()
	if r.accounts[key] == nil {
		r.accounts[key] = &account{key: key}
	}
	return r.accounts[key]
}

func (r *Room) closeIfIdle(a *account) {
	if a.held == 0 && a.waiting == 0 {
		delete(r.accounts, a.key)
	}
}
