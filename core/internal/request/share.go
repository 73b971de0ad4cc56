package request

import (
	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/plan"
)

// share reads the request's priority, tenant and weight in a policy's queue.
func (r *Reader) share(policy *plan.Policy) *decide.Share {
	queue, share := &policy.Queue, new(decide.Share)
	if queue.Priority != nil {
		share.Priority = plan.Priority(queue.Priority.Number(r))
	}
	if queue.ShareBy == nil {
		return share
	}
	// A tenant is read like a key, so callers who name none are told apart by their address.
	var room [64]byte
	share.Tenant = r.mount.Decider.HashRequestKey(queue.ShareBy.AppendKey(room[:0], r, policy.IPv6Prefix))
	weight := 1.0
	if queue.Weight != nil {
		weight = queue.Weight.Number(r)
	}
	share.Weight = plan.Weight(weight)
	return share
}
