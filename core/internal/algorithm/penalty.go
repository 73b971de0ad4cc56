package algorithm

import "slices"

// Penalty is what few keys have: a ban, a ban history, or a reset to remember.
type Penalty struct {
	// Until is the end of the latest ban.
	Until int64
	// Level counts the bans since the list last started again.
	Level int64
	// Pending counts reserved permits whose responses may yet turn out not to
	// count. They hold their place under the limit, but get nobody banned.
	Pending int64
	// Resets counts the times that the key's use was wiped, so that a reservation from
	// before cannot be refunded out of later use. That matters until WipedUntil,
	// when the wiped permits would have come back.
	Resets, WipedUntil int64
}

// Ban starts the key's next ban, which lasts at least atLeast.
func (r *Rule) Ban(p *Penalty, atLeast, now int64) {
	if now >= r.Forgiven(p) {
		p.Level = 0
	}
	step := min(p.Level, int64(len(r.Bans)-1))
	p.Until, p.Level = now+max(r.Bans[step], atLeast), step+1
}

// Forgiven is the instant from which a penalty's history no longer matters.
func (r *Rule) Forgiven(p *Penalty) int64 {
	if p.Level == 0 || len(r.Bans) == 0 {
		return p.Until
	}
	return p.Until + slices.Max(r.Bans)
}
