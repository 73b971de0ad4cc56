package queue

import "container/heap"

// ranked is an item of a ranking.
type ranked[T any] interface {
	before(other T) bool
	// position is where the item keeps its index in the ranking.
	position() *int
}

// ranking is a heap whose items can be moved and removed. The zero value is empty.
type ranking[T ranked[T]] []T

func (r *ranking[T]) first() T      { return (*r)[0] }
func (r *ranking[T]) add(item T)    { heap.Push(r, item) }
func (r *ranking[T]) remove(item T) { heap.Remove(r, *item.position()) }
func (r *ranking[T]) update(item T) { heap.Fix(r, *item.position()) }

// The rest is for container/heap.

func (r *ranking[T]) Len() int           { return len(*r) }
func (r *ranking[T]) Less(i, j int) bool { return (*r)[i].before((*r)[j]) }

func (r *ranking[T]) Swap(i, j int) {
	items := *r
	items[i], items[j] = items[j], items[i]
	*items[i].position(), *items[j].position() = i, j
}

func (r *ranking[T]) Push(x any) {
	item, _ := x.(T)
	*item.position() = len(*r)
	*r = append(*r, item)
}

func (r *ranking[T]) Pop() any {
	last := len(*r) - 1
	item := (*r)[last]
	clear((*r)[last:])
	*r = (*r)[:last]
	return item
}
