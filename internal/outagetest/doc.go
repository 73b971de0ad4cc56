// Package outagetest has only tests. They put services with policy files and default
// settings through Redis's faults, and use nothing but the public API.
package outagetest
