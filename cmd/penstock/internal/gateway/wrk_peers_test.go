//go:build wrk && unix

package gateway

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/redistest"
)

// Each peer keeps its connections to the upstream, writes no access log, and has a limit that is never reached.

func startNginx(b *testing.B, workers, inHTTP, inLocation string) string {
	address, dir := freeAddress(b), b.TempDir()
	config := writeFile(b, filepath.Join(dir, "nginx.conf"), fmt.Sprintf(`daemon off; pid nginx.pid; worker_processes %s;
		events { worker_connections 1024; }
		http {
			access_log off; keepalive_requests 100000000;
			client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
			%s
			server { listen %s reuseport; location /api/ { %s } }
		}`, workers, inHTTP, address, inLocation))
	return startPeer(b, address, "nginx", "-p", dir, "-c", config, "-e", "stderr")
}

func startTraefik(b *testing.B, upstream string) string {
	address := freeAddress(b)
	config := writeFile(b, "traefik.toml", fmt.Sprintf(`
		[http.routers.api]
		rule = "PathPrefix(%s)"
		service = "shop"
		middlewares = ["limit"]
		[http.middlewares.limit.rateLimit]
		average = 1000000
		burst = 1000000
		[[http.services.shop.loadBalancer.servers]]
		url = %q`, "`/api/`", upstream))
	return startPeer(b, address, "traefik", "--entrypoints.web.address="+address, "--providers.file.filename="+config,
		"--global.checknewversion=false", "--global.sendanonymoususage=false", "--log.level=ERROR")
}

func startCaddy(b *testing.B, upstream string) string {
	address := freeAddress(b)
	config := writeFile(b, "Caddyfile", fmt.Sprintf(`{
			admin off
			auto_https off
			persist_config off
			log {
				output discard
			}
		}
		http://%s {
			bind 127.0.0.1
			reverse_proxy /api/* %s {
				transport http {
					keepalive_idle_conns_per_host 128
				}
			}
		}`, address, upstream))
	return startPeer(b, address, "caddy", "run", "--config", config)
}

func freeAddress(b *testing.B) string {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	must(b, err)
	defer socket.Close()
	return socket.Addr().String()
}

// startPeer runs a program until the benchmark ends, and returns its URL once it serves.
func startPeer(b *testing.B, address, program string, args ...string) string {
	peer, home := exec.CommandContext(b.Context(), program, args...), b.TempDir()
	peer.Env = append(os.Environ(), "XDG_DATA_HOME="+home, "XDG_CONFIG_HOME="+home)
	peer.Stderr = b.Output()
	peer.WaitDelay = 5 * time.Second
	peer.Cancel = func() error { return peer.Process.Signal(syscall.SIGTERM) } // a killed nginx would leave its workers
	must(b, peer.Start())
	b.Cleanup(func() { _ = peer.Wait() })
	url := "http://" + address
	redistest.Eventually(b, program+" to serve", func() bool {
		return readAnswer(http.Get(url+"/api/products/7")).status == http.StatusOK
	})
	return url
}
