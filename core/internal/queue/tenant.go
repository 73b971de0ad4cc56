package queue

import "container/list"

// tenant is the waiters that one tenant has over all the keys of a policy. Without it,
// a tenant with a waiter on each of many keys would take every place, and never have the longest line.
type tenant struct {
	// waiters is in the order of joining.
	waiters list.List
	index   int // in Gate.tenants
}

// before puts first the tenant that a full policy refuses from.
func (t *tenant) before(other *tenant) bool { return t.waiters.Len() > other.waiters.Len() }

func (t *tenant) position() *int { return &t.index }

// enrol counts a waiter for its tenant, if its queue tells tenants apart.
func (g *Gate) enrol(w *Waiter) {
	share := w.place.Share
	if share.Weight == 0 {
		return
	}
	t := g.tenantsByHash[share.Tenant]
	if t == nil {
		if g.tenantsByHash == nil {
			g.tenantsByHash = make(map[uint64]*tenant)
		}
		t = new(tenant)
		g.tenantsByHash[share.Tenant] = t
		g.tenants.add(t)
	}
	w.enrolment = t.waiters.PushBack(w)
	g.tenants.update(t)
}

// withdraw undoes enrol.
func (g *Gate) withdraw(w *Waiter) {
	if w.enrolment == nil {
		return
	}
	t := g.tenantsByHash[w.place.Share.Tenant]
	t.waiters.Remove(w.enrolment)
	w.enrolment = nil
	g.tenants.update(t)
	if t.waiters.Len() == 0 {
		g.tenants.remove(t)
		delete(g.tenantsByHash, w.place.Share.Tenant)
	}
}

// displaced is the waiter that a full policy refuses once a newcomer has joined. It is one of
// the key or the tenant with most waiters, so that neither can take the places of all the others.
func (g *Gate) displaced(newcomer *Waiter) *Waiter {
	longest := g.lines.first()
	if longest.count == newcomer.line.count {
		longest = newcomer.line
	}
	if len(g.tenants) == 0 || int64(g.tenants.first().waiters.Len()) <= longest.count {
		return longest.last()
	}
	largest := g.tenants.first()
	if own := g.tenantsByHash[newcomer.place.Share.Tenant]; own != nil && !largest.before(own) {
		largest = own
	}
	newest, _ := largest.waiters.Back().Value.(*Waiter)
	return newest
}
