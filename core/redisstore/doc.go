// Package redisstore keeps an engine's counters in Redis 7 or later, or in
// Valkey, so that all instances of a service share one limit.
//
// Make a client with [Connect], or use a go-redis client that you have, and give
// the engine a store from [New]:
//
//	client, err := redisstore.Connect("redis://localhost:6379")
//	engine, err := dsl.Open("shop.hcl", core.WithStore(redisstore.New(client, "shop")))
//
// Redis may stall, restart, fail over or evict, and a caller who has used up a
// quota stays refused. The store remembers the last answer for each key. While
// Redis fails, the engine goes on from there. When Redis is back, the store adds
// what was granted meanwhile, and restores any count that Redis has lost.
//
// docs/redis.md describes the keys, and the most that each fault can cost.
package redisstore

// A call's way through the files:
//
//	store.go, verbs.go   turn the ops into steps, and the answers into results
//	exchange.go          puts the steps into lanes, and waits
//	lane.go, batch.go    gather the steps of many callers into one batch
//	flight.go, send.go   send a batch under a deadline, exactly once
//	wire.go, script.go   encode it, and assemble the Lua that carries it out
//	memory.go            keeps the answers, for refusals.go, recall.go and audit.go
//	watch.go             hears of permits that other instances give back, for waiters
//	repair.go            takes over a lane that has failed, and sends its backlog.go
