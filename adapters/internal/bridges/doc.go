// Package bridges tests the adapters behind the bridges that frameworks have to and from net/http.
package bridges
