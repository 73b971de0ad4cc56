package redisstore

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

// Connect returns a client for a URL, without contacting Redis:
//
//	redis://user:password@host:6379/0                          one server
//	unix:///run/redis.sock                                     one server
//	redis://host:6379?addr=host2:6379                          Cluster
//	redis+cluster://host:6379                                  Cluster, from one address
//	redis://host:26379?master_name=main&addr=host2:26379       Sentinel
//
// The scheme rediss adds TLS; valkey and valkeys mean the same. Other options
// are those of go-redis. No error holds the password.
func Connect(address string) (redis.UniversalClient, error) {
	client, err := connect(strings.TrimSpace(address))
	if err != nil {
		return nil, fmt.Errorf("redisstore: bad Redis URL: %w", err)
	}
	return client, nil
}

var errMalformed = errors.New("write it as redis://user:password@host:6379/0, with further hosts as ?addr=host:6379, " +
	"and percent-encode any of / ? # % & @ in the password")

func connect(address string) (redis.UniversalClient, error) {
	if !strings.Contains(address, "://") {
		address = "redis://" + address
	}
	u, err := url.Parse(address)
	// A password with a bare / ? or # spills into these parts, and from there into messages.
	if err != nil || u.Host == "" && u.Scheme != "unix" || strings.Contains(address, "#") || strings.Contains(u.Path+u.RawQuery, "@") {
		return nil, errMalformed
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, errMalformed
	}
	scheme, mode, _ := strings.Cut(u.Scheme, "+")
	u.Scheme = strings.Replace(scheme, "valkey", "redis", 1)
	if !slices.Contains([]string{"redis", "rediss", "unix"}, u.Scheme) || !slices.Contains([]string{"", "cluster", "sentinel"}, mode) {
		return nil, errors.New("the scheme must be redis, rediss, valkey, valkeys or unix, with +cluster or +sentinel if need be")
	}

	var client redis.UniversalClient
	switch {
	case mode == "sentinel" || query.Has("master_name"):
		client, err = connectSentinel(u.String())
	case mode == "cluster" || query.Has("addr"):
		client, err = build(u.String(), redis.ParseClusterURL, redis.NewClusterClient)
	default:
		client, err = build(u.String(), redis.ParseURL, redis.NewClient)
	}
	if err != nil && query.Has("password") { // what follows a bare & in it would be named as an option
		return nil, fmt.Errorf("an option is unknown or has a bad value; %w", errMalformed)
	}
	return client, err
}

func build[O any, C redis.UniversalClient](address string, parse func(string) (O, error), newClient func(O) C) (redis.UniversalClient, error) {
	options, err := parse(address)
	if err != nil {
		return nil, err
	}
	return newClient(options), nil
}

// connectSentinel gives the servers the sentinels' credentials, unless the URL has others for them.
func connectSentinel(address string) (redis.UniversalClient, error) {
	options, err := redis.ParseFailoverURL(address)
	if err != nil {
		return nil, err
	}
	if options.MasterName == "" {
		return nil, errors.New("a Sentinel URL needs ?master_name=NAME")
	}
	if options.Username == "" && options.Password == "" {
		options.Username, options.Password = options.SentinelUsername, options.SentinelPassword
	}
	return redis.NewFailoverClient(options), nil
}
