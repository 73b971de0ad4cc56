// Command gateway starts a shop's product, order and payment services, and
// `penstock gateway` in front of them with policies/shop.hcl. In a checkout:
//
//	go run ./examples/gateway
package main

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "address of the gateway")
	adminListen := flag.String("admin-listen", "127.0.0.1:9090", "address of its metrics and operator's page")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *listen, *adminListen, os.Stdout)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, listen, adminListen string, out io.Writer) error {
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/penstock-go/penstock").Output()
	if err != nil {
		return fmt.Errorf("run this inside the Penstock checkout: %w", err)
	}
	checkout := strings.TrimSpace(string(root))
	bin, err := os.MkdirTemp("", "penstock-example")
	if err != nil {
		return err
	}
	defer os.RemoveAll(bin)
	if output, err := exec.Command("go", "build", "-C", checkout, "-o", bin, "./cmd/penstock").CombinedOutput(); err != nil {
		return fmt.Errorf("building penstock: %w\n%s", err, output)
	}

	args := []string{
		"gateway", filepath.Join(checkout, "policies", "shop.hcl"), "--listen", listen, "--admin-listen", adminListen,
		"--jwt-issuer", "shop", "--jwt-audience", "shop-api",
	}
	for prefix, service := range map[string]http.Handler{"/api/products": products(), "/api/orders": orders(), "/api/payments": payments()} {
		socket, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		server := &http.Server{Handler: service, ReadHeaderTimeout: 10 * time.Second}
		defer server.Close()
		go func() { _ = server.Serve(socket) }()
		args = append(args, "--upstream", prefix+"=http://"+socket.Addr().String())
	}

	// A real shop's login service would sign the token. These secrets last for one run.
	secret, password := rand.Text()+rand.Text(), rand.Text()
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{
		"sub": "ann", "iss": "shop", "aud": "shop-api", "exp": time.Now().Add(24 * time.Hour).Unix(),
	}).SignedString([]byte(secret))
	if err != nil {
		return err
	}
	fmt.Fprintf(out, tour, listen, token, adminListen, password)

	gateway := exec.CommandContext(ctx, filepath.Join(bin, "penstock"), args...)
	gateway.Env = append(os.Environ(), "PENSTOCK_JWT_SECRET="+secret, "PENSTOCK_ADMIN_TOKEN="+password)
	gateway.Stdout, gateway.Stderr = out, out
	gateway.Cancel = func() error { return gateway.Process.Signal(syscall.SIGTERM) }
	gateway.WaitDelay = 30 * time.Second
	err = gateway.Run()
	if ctx.Err() == nil {
		return err
	}
	return nil
}

const tour = `The eleventh look at the catalogue in a minute is refused:
  for i in $(seq 11); do curl http://%[1]s/api/products; done

Ann has a budget of her own:
  curl -i http://%[1]s/api/products -H "Authorization: Bearer %[2]s"

Of eight payments at once, five run, two wait and one is refused:
  for i in $(seq 8); do curl -X POST http://%[1]s/api/payments & done; wait

The operator's page is at http://%[3]s/ (any user name, password %[4]s).

`
