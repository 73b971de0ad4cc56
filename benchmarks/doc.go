// Package benchmarks measures Penstock beside other Go limiters. It is a module
// of its own, so that they stay out of users' go.mod.
//
// A comparison is named Benchmark<Row>/<case>/<contender>. Command report runs
// them in turns, and works out medians and ratios.
package benchmarks
