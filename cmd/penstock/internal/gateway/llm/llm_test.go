package llm

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
)

const eventStream = "text/event-stream; charset=utf-8"

func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

var answers = []struct {
	name, contentType, body string
	tokens                  int64
	unfinished              bool
}{
	{name: "OpenAI", tokens: 50, body: `{"choices":[{"message":{"content":"a \"usage\":{\"total_tokens\":1} \\"}}],
		"usage": {"prompt_tokens":20,"completion_tokens":30,"total_tokens":50,"prompt_tokens_details":{"cached_tokens":8}}}`},
	{name: "OpenAI, streamed", contentType: eventStream, tokens: 50,
		body: events(`{"choices":[{"delta":{}}],"usage":null}`, `{"choices":[],"usage":{"total_tokens":50}}`, "[DONE]")},
	{name: "OpenAI Responses", tokens: 50, body: `{"usage":{"input_tokens":20,"output_tokens":30,"total_tokens":50},"metadata":{"usage":{"total_tokens":1}}}`},
	{name: "OpenAI Responses, streamed", contentType: eventStream, tokens: 50,
		body: "event: response.created\n" + events(`{"response":{"usage":null}}`) +
			"event: response.incomplete\n" + events(`{"response":{"output":["`+strings.Repeat("long ", 2000)+`"],"usage":{"total_tokens":50}}}`)},
	{name: "Anthropic", tokens: 1234, body: `{"usage":{"input_tokens":1000,"output_tokens":200,"cache_creation_input_tokens":30,"cache_read_input_tokens":4,
		"cache_creation":{"ephemeral_5m_input_tokens":30}},"content":[{"type":"tool_use","input":{"usage":{"input_tokens":1}}}]}`},
	{name: "Anthropic, compacted", tokens: 530, body: `{"usage":{"input_tokens":10,"output_tokens":20,
		"iterations":[{"type":"compaction","input_tokens":400,"output_tokens":100},{"type":"message","input_tokens":10,"output_tokens":20}]}}`},
	{name: "Anthropic, streamed", contentType: eventStream, tokens: 1204, body: events(
		`{"type":"message_start","message":{"usage":{"input_tokens":1000,"cache_read_input_tokens":4,"output_tokens":1}}}`,
		`{"type":"message_delta","usage":{"output_tokens":100}}`, `{"type":"message_delta","usage":{"input_tokens":null,"output_tokens":200}}`)},
	{name: "Anthropic, ended by an error", contentType: eventStream, tokens: 1001, unfinished: true,
		body: events(`{"message":{"usage":{"input_tokens":1000,"output_tokens":1}}}`, `{"type":"error","error":{"message":"Overloaded"}}`)},
	{name: "Gemini", tokens: 50, body: `{"candidates":[],"usageMetadata":{"promptTokenCount":20,"totalTokenCount":50}}`},
	{name: "Gemini, streamed", contentType: eventStream, tokens: 50,
		body: strings.ReplaceAll(events(`{"usageMetadata":{"totalTokenCount":30}}`, `{"usageMetadata":{"totalTokenCount":50}}`, `{"usageMetadata":{}}`), "\n", "\r\n")},
	{name: "Gemini, streamed as an array", tokens: 50, body: `[{"usageMetadata":{"totalTokenCount":30}}` + "\n,\r\n" + `{"usageMetadata":{"totalTokenCount":50}}]`},
	{name: "odd events", contentType: eventStream, tokens: 50, body: `: {"usage":{"total_tokens":1}}` + "\n\n" + events(`{"cut":"off`) +
		"data:{\"usage\":\nid: 7\ndata: {\"total_tokens\":50}}"},
	{name: "no usage", body: `{"error":{"message":"no such model"}}`},
	{name: "a negative usage", body: `{"usage":{"total_tokens":-5,"input_tokens":-5}}`},
	{name: "a web page", contentType: "text/html", body: `<style>p { color: red }</style>`},
}

func meterFor(contentType, encoding string) *Meter {
	m := new(Meter)
	m.Receive(&http.Response{Header: http.Header{"Content-Type": {contentType}, "Content-Encoding": {encoding}}})
	return m
}

func gzipped(text string) string {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text)
	w.Close()
	return packed.String()
}

// paced gives a body one byte at a time, and fails if the caller has not had all the earlier ones.
type paced struct {
	t      *testing.T
	body   string
	given  int
	caller strings.Builder
}

func (p *paced) Read(into []byte) (int, error) {
	if p.caller.Len() != p.given {
		p.t.Fatalf("the caller has %d of %d bytes", p.caller.Len(), p.given)
	}
	if p.given == len(p.body) {
		return 0, io.EOF
	}
	into[0] = p.body[p.given]
	p.given++
	return 1, nil
}

func TestUsageIsFoundAndNoByteWaits(t *testing.T) {
	for _, answer := range answers {
		for encoding, body := range map[string]string{"identity": answer.body, "gzip": gzipped(answer.body)} {
			t.Run(answer.name+"/"+encoding, func(t *testing.T) {
				bytewise, whole := &paced{t: t, body: body}, new(strings.Builder)
				for caller, source := range map[*strings.Builder]io.Reader{&bytewise.caller: bytewise, whole: strings.NewReader(body)} {
					m := meterFor(answer.contentType, encoding)
					if err := m.Copy(caller, source); err != nil || caller.String() != body {
						t.Errorf("the caller got %q and %v", caller, err)
					}
					if tokens, final := m.Tokens(); tokens != answer.tokens || final == answer.unfinished {
						t.Errorf("got %d tokens, final %t; want %d", tokens, final, answer.tokens)
					}
				}
			})
		}
	}
}

func TestUnreadableAnswersPassWhole(t *testing.T) {
	for _, encoding := range []string{"br", "gzip"} {
		m, caller, body := meterFor("", encoding), new(strings.Builder), strings.Repeat("not gzip ", 10_000)
		if err := m.Copy(caller, strings.NewReader(body)); err != nil || caller.String() != body {
			t.Errorf("%s: the caller got %d of %d bytes, and %v", encoding, caller.Len(), len(body), err)
		}
	}
}

func TestUsageOfABrokenStreamIsNotFinal(t *testing.T) {
	m := meterFor(eventStream, "")
	err := m.Copy(io.Discard, io.MultiReader(strings.NewReader(events(`{"usageMetadata":{"totalTokenCount":30}}`)), iotest.ErrReader(io.ErrUnexpectedEOF)))
	if tokens, final := m.Tokens(); tokens != 30 || final || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %d tokens, final %t, error %v", tokens, final, err)
	}
}

func TestMemoryDoesNotGrowWithABody(t *testing.T) {
	large := `{"stream":true,"image":"` + strings.Repeat("x", 8<<20) + `","deep":` + strings.Repeat("[", 1<<17) + strings.Repeat("]", 1<<17) + `,"usage":{"total_tokens":50}}`
	stream := events(large)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)

	whole, streamed := meterFor("", ""), meterFor(eventStream, "")
	_, err := includeUsage(io.Discard, strings.NewReader(large))
	err = errors.Join(err, whole.Copy(io.Discard, strings.NewReader(large)), streamed.Copy(io.Discard, strings.NewReader(stream)))

	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; err != nil || used > 1<<20 || whole.usage.tokens()+streamed.usage.tokens() != 100 {
		t.Errorf("allocated %d bytes; found %d and %d tokens; error %v", used, whole.usage.tokens(), streamed.usage.tokens(), err)
	}
}

const forced = `"stream_options":{"include_usage":true}`

var requests = []struct {
	body, want string // want is "" for no change
	uninvited  bool
}{
	{body: " {\n \"model\": \"m\" ,\"messages\":[{\"stream\":true}], \"n\":1\n}\n"},
	{body: `{}`},
	{body: `{"stream":false}`},
	{body: "--boundary\r\n"},
	{body: `{"stream":true,` + forced + `}`},
	{`{"stream":true}`, `{"stream":true,` + forced + `}`, true},
	{"\ufeff" + `{"stream": "yes" }`, "\ufeff" + `{"stream": "yes",` + forced + ` }`, true},
	{`{"STR\u0045AM":1,"stream":false}`, `{"STR\u0045AM":1,"stream":false,` + forced + `}`, true},
	{`{"stream_options":null,"stream":true}`, `{"stream":true,` + forced + `}`, true},
	{`{"stream":false,"stream_options":null}`, `{"stream":false}`, false},
	{`{"stream_options":{"include_usage":false,"Include_Usage":false,"x":1},"stream":true}`, `{"stream_options":{"include_usage":true,"x":1},"stream":true}`, true},
	{`{"stream":true,` + forced + `,"stream_options":{}}`, `{"stream":true,` + forced + `,` + forced + `}`, false},
	{`{"stream":true,"Stream_Options":{}}`, `{"stream":true,"Stream_Options":{"include_usage":true},` + forced + `}`, true},
}

func TestStreamsAskForTheirUsage(t *testing.T) {
	for _, c := range requests {
		var got strings.Builder
		uninvited, err := includeUsage(&got, iotest.OneByteReader(strings.NewReader(c.body)))
		if want := cmp.Or(c.want, c.body); err != nil || got.String() != want || uninvited != c.uninvited {
			t.Errorf("%s\n got %s, uninvited %t, error %v\nwant %s", c.body, &got, uninvited, err, want)
		}
	}
	for _, body := range []string{"", "{\x00\"\x00s\x00", "\xff\xfe{\x00", `/**/{"stream":true}`, `{"stream":true`, `{}{"stream":true}`, `{stream:true}`, `{"stream_options":1}`} {
		if _, err := includeUsage(io.Discard, strings.NewReader(body)); !errors.Is(err, ErrNotJSON) {
			t.Errorf("%q: got %v, want ErrNotJSON", body, err)
		}
	}
}

func TestOnlyCompletionsAreChanged(t *testing.T) {
	for path, want := range map[string]bool{
		"/v1/chat/completions": true, "/V1/Chat/%43ompletions/": true, "/v1/completions;x": true, "/v1/completions/;x": true, "/v1/chat.json": true,
		"/v1/messages": false, "/v1/responses": false, "/chat/v1/messages": false, "/v1beta/models/chat:streamGenerateContent": false,
	} {
		if got := isCompletion(httptest.NewRequest(http.MethodPost, path, strings.NewReader("{}"))); got != want {
			t.Errorf("%s: got %t", path, got)
		}
	}
}

func TestOnlyTheUsageChunkIsHidden(t *testing.T) {
	const word, usage = `{"choices":[{"delta":{"content":"total_tokens"}}],"usage":null}`, `{"choices":[],"usage":{"total_tokens":50}}`
	kept := ": ping\n\n" + events(`{"choices":[],"prompt_filter_results":[]}`, word, `{"choices":[{}],"usage":{"total_tokens":9}}`)
	body, want := kept+events(usage)+"data: [DONE]", kept+"data: [DONE]"
	for name, source := range map[string]io.Reader{"whole": strings.NewReader(body), "bytewise": iotest.OneByteReader(strings.NewReader(body))} {
		m, caller := &Meter{events: true, hiding: true}, new(strings.Builder)
		if err := m.Copy(caller, source); err != nil || caller.String() != want || m.usage.tokens() != 50 {
			t.Errorf("%s: got %q, %d tokens and %v", name, caller, m.usage.tokens(), err)
		}
	}

	caller, half := new(strings.Builder), "data: "+word[:30]
	if _, err := io.WriteString(&usageHider{to: caller}, half); err != nil || caller.String() != half {
		t.Errorf("of half a chunk with a choice, the caller got %q and %v", caller, err)
	}
}

// FuzzIncludeUsage holds the edit to what encoding/json reads in the same bytes.
func FuzzIncludeUsage(f *testing.F) {
	for _, c := range requests {
		f.Add([]byte(c.body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		var edited bytes.Buffer
		_, editErr := includeUsage(&edited, bytes.NewReader(body))
		var before, after map[string]any
		if err := json.Unmarshal(body, &before); err != nil || before == nil {
			return
		}
		if editErr != nil && bytes.Contains(bytes.ToLower(body), []byte("_opt")) {
			return // the options are no object
		}
		if err := errors.Join(editErr, json.Unmarshal(edited.Bytes(), &after)); err != nil {
			t.Fatalf("%q became %q: %v", body, &edited, err)
		}
		if options, _ := after["stream_options"].(map[string]any); before["stream"] == true && options["include_usage"] != true {
			t.Errorf("%q became %q, which does not ask for the usage", body, &edited)
		}
		for name, value := range before {
			if !strings.EqualFold(name, "stream_options") && !reflect.DeepEqual(value, after[name]) {
				t.Errorf("%q became %q, with another %q", body, &edited, name)
			}
		}
	})
}

func FuzzAnswerPassesUnchanged(f *testing.F) {
	for _, answer := range answers {
		f.Add(answer.contentType, answer.body)
	}
	f.Fuzz(func(t *testing.T, contentType, body string) {
		m, caller := meterFor(contentType, ""), new(strings.Builder)
		if err := m.Copy(caller, strings.NewReader(body)); err != nil || caller.String() != body || m.usage.tokens() < 0 {
			t.Errorf("the caller got %q and %v, for %d tokens", caller, err, m.usage.tokens())
		}
	})
}
