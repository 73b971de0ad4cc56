// Package e2e holds the tests that need a browser, a history checker or an RPC client. It is a
// module of its own so that those libraries are no requirement of Penstock's users.
package e2e
