package benchmarks

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/bytedance/sonic"
	jsoniter "github.com/json-iterator/go"
	"github.com/tidwall/gjson"

	"github.com/penstock-go/penstock/dsl/scenario"
)

// bodyShapes each make the items of a list, from a source of randomness.
var bodyShapes = []struct {
	name string
	item func(*rand.Rand) any
}{
	{"photos", func(random *rand.Rand) any {
		photo := make([]byte, 250_000)
		for i := range photo {
			photo[i] = byte(random.Uint32())
		}
		return map[string]any{"type": "image", "data": base64.StdEncoding.EncodeToString(photo)}
	}},
	{"prose", func(random *rand.Rand) any {
		words := strings.Fields(`the a of limit request "quoted" café naïve window, budget. because server answers with every caller`)
		var text strings.Builder
		for range 1 + random.IntN(8) {
			for range 5 + random.IntN(40) {
				text.WriteString(words[random.IntN(len(words))] + " ")
			}
			text.WriteString("\n")
		}
		return map[string]any{"role": "user", "content": text.String()}
	}},
	{"records", func(random *rand.Rand) any {
		return map[string]any{
			"id": random.Int32(), "name": fmt.Sprintf("user-%x", random.Uint32()), "active": random.IntN(2) == 0,
			"tags": []string{"new", "trial"}[:random.IntN(3)], "address": map[string]any{"city": "Lisbon", "floor": random.IntN(30), "note": nil},
		}
	}},
	{"vectors", func(random *rand.Rand) any {
		vector := make([]float32, 256)
		for i := range vector {
			vector[i] = float32(random.NormFloat64())
		}
		return vector
	}},
}

// largeBody is JSON of about that size, whose last field is the one that is wanted.
func largeBody(item func(*rand.Rand) any, size int) []byte {
	random := rand.New(rand.NewPCG(1, 2))
	body := []byte(`{"items":[null`)
	for len(body) < size {
		body = append(append(body, ','), must(json.Marshal(item(random)))...)
	}
	return append(body, `],"model":"large"}`...)
}

// BenchmarkBody finds one field of a large body that is in memory already. Penstock also
// checks that all of the body is well-formed, so the peers are timed at that check alone.
func BenchmarkBody(b *testing.B) {
	peers := []struct {
		name  string
		valid func([]byte) bool
	}{
		{"sonic", sonic.Valid}, {"gjson", gjson.ValidBytes}, {"jsoniter", jsoniter.Valid}, {"encoding_json", json.Valid},
	}
	for _, shape := range bodyShapes {
		for _, megabytes := range []int{1, 30} {
			b.Run(fmt.Sprintf("%s_%dMB", shape.name, megabytes), func(b *testing.B) {
				body := largeBody(shape.item, megabytes*1e6)
				timeScan := func(name string, scan func([]byte) bool) {
					b.Run(name, func(b *testing.B) {
						b.SetBytes(int64(len(body)))
						for b.Loop() {
							if !scan(body) {
								b.Fatal("the body was not read")
							}
						}
					})
				}
				timeScan("penstock", findsModel(b))
				for _, peer := range peers {
					timeScan(peer.name, peer.valid)
				}
			})
		}
	}
}

func findsModel(b *testing.B) func([]byte) bool {
	engine := loadEngine(b, "global = [policy.p]\n"+policy("p", hourly(plenty), `key = body("model")`))
	request := must(scenario.NewRequest("POST /chat"))
	request.Headers.Set("Content-Type", "application/json")
	return func(body []byte) bool {
		request.Content = body
		why := engine.Explain(request)
		return why.FailStatus == 0 && why.Policies[0].Key[0].Text == "large"
	}
}

func multipartLogin(delimiter string) string {
	const field = "%s\r\nContent-Disposition: form-data; name=%q\r\n\r\n%s\r\n"
	return fmt.Sprintf(field, delimiter, "email", "ann@example.com") + fmt.Sprintf(field, delimiter, "password", "correct horse") + delimiter + "--\r\n"
}
