package syntax

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
)

const (
	maxDepth = 100
	// HCL joins the pieces of a text in quadratic time.
	maxPieces = 2000
)

// guard reads a file ahead of HCL, whose parser overflows the stack on deep
// nesting, and whose lexer needs a hundred bytes of memory for each bracket.
// It must agree with that lexer on where texts and comments begin and end.
type guard struct {
	report   *Report
	filename string
	text     []byte // ends in "\n"
	// hidesLists has long lists taken out of text.
	hidesLists bool

	at     int
	frames []frame
	depth  int
	failed bool
}

// frame is an open bracket, quoted text or heredoc; the first is the file.
type frame struct {
	start  int
	closer byte   // '"' for a quoted text, '\n' for a heredoc
	marker []byte // a heredoc's
	pieces int
	// indexed says that the operand being read has had a "]", so that a "[" nests it deeper.
	indexed bool
	// operators counts those that the expression being read is inside of, by precedence.
	operators [tightest + 1]int
}

const (
	conditional = iota
	either
	both
	equality
	comparison
	sum
	product
	tightest // signs, negations, attributes and indexes
)

var (
	longOperators  = map[string]int{"||": either, "&&": both, "==": equality, "!=": equality, "<=": comparison, ">=": comparison, "::": tightest}
	shortOperators = map[byte]int{
		'?': conditional, '<': comparison, '>': comparison, '+': sum, '-': sum,
		'*': product, '/': product, '%': product, '!': tightest, '.': tightest,
	}
	heredoc = regexp.MustCompile(`^<<-?([A-Za-z_][\w-]*)\n`)
)

// run reports whether HCL may be given g.text.
func (g *guard) run() bool {
	g.frames = []frame{{}}
	for g.at < len(g.text) && !g.failed {
		if top := g.top(); top.closer == '"' || top.closer == '\n' {
			g.stepText(top)
		} else {
			g.stepCode()
		}
		if g.depth > maxDepth {
			g.fail(g.at-1, "Nested too deeply", fmt.Sprintf(
				"A file may have at most %d levels of brackets or operators. For many alternatives, write contains([...], value).", maxDepth))
		}
	}
	if top := g.top(); top.marker != nil {
		g.fail(top.start, "Unclosed text", fmt.Sprintf("End the text with a line that holds only %s.", top.marker))
	} else if len(g.frames) > 1 {
		g.fail(top.start, "Unclosed bracket", fmt.Sprintf("The file ends before this is closed. Add the %q.", top.closer))
	}
	return !g.failed
}

func (g *guard) fail(at int, summary, detail string) {
	if !g.failed {
		g.report.Add(span(g.filename, at, at+1), summary, detail)
	}
	g.failed = true
}

func (g *guard) top() *frame { return &g.frames[len(g.frames)-1] }

func (g *guard) sees(text string) bool { return bytes.HasPrefix(g.text[g.at:], []byte(text)) }

func (g *guard) open(closer byte, length int) {
	g.frames = append(g.frames, frame{start: g.at, closer: closer})
	g.depth++
	g.at += length
}

func (g *guard) close() {
	g.endOperators(conditional)
	g.frames = g.frames[:len(g.frames)-1]
	g.depth--
	g.at++
}

func (g *guard) operator(precedence, length int) {
	g.endOperators(precedence + 1)
	g.top().operators[precedence]++
	g.depth++
	g.at += length
}

func (g *guard) endOperators(from int) {
	ended := g.top().operators[from:]
	for _, count := range ended {
		g.depth -= count
	}
	clear(ended)
	g.top().indexed = false
}

func (g *guard) stepCode() {
	switch c := g.text[g.at]; {
	case c == ' ' || c == '\n':
		g.at++
	case isLetter(c):
		for isLetter(g.text[g.at]) || isDigit(g.text[g.at]) || g.text[g.at] == '-' {
			g.at++
		}
	case isDigit(c):
		g.number()
	case c == '\'' || c >= 0x80:
		g.pasted()
	case c == '#' || g.sees("//"):
		g.at += bytes.IndexByte(g.text[g.at:], '\n')
	case g.sees("/*"):
		length := bytes.Index(g.text[g.at+2:], []byte("*/"))
		if length < 0 {
			g.fail(g.at, "Unclosed comment", `"/*" starts a comment. End it with "*/" or, if this is a path, put it in quotes.`)
		}
		g.at += length + len("/**/")
	case g.sees("<<"):
		g.openHeredoc()
	case c == '"':
		g.open('"', 1)
	case c == '(' || c == '[' || c == '{':
		if c == '[' && g.top().indexed {
			g.operator(tightest, 0)
		}
		if c == '[' && g.hidesLists {
			hideLongList(g.text, g.at)
		}
		g.open(")]}"[strings.IndexByte("([{", c)], 1)
	case c == ')' || c == ']' || c == '}':
		g.closeBracket(c)
	default:
		g.stepSymbol(c)
	}
}

func (g *guard) stepSymbol(c byte) {
	if precedence, ok := longOperators[string(g.text[g.at:g.at+2])]; ok {
		g.operator(precedence, 2)
		return
	}
	if precedence, ok := shortOperators[c]; ok {
		g.operator(precedence, 1)
		return
	}
	switch c {
	case ',', '=':
		g.endOperators(conditional)
	case ':':
		g.endOperators(either)
	}
	g.at++
}

func (g *guard) closeBracket(c byte) {
	switch top := g.top(); {
	case len(g.frames) == 1:
		g.fail(g.at, "Unmatched bracket", fmt.Sprintf("This %q closes nothing. Remove it, or add the bracket that opens it.", c))
	case top.closer != c:
		g.fail(top.start, "Unclosed bracket", fmt.Sprintf("A %q comes before this is closed. Add the %q.", c, top.closer))
	default:
		g.close()
		g.top().indexed = c == ']'
	}
}

func (g *guard) openHeredoc() {
	match := heredoc.FindSubmatch(g.text[g.at:])
	if match == nil {
		g.fail(g.at, "Invalid heredoc", "A text of several lines starts with a word such as <<EOT, and nothing after it on that line.")
		return
	}
	g.open('\n', len(match[0])-1)
	g.top().marker = match[1]
}

func (g *guard) stepText(top *frame) {
	c := g.text[g.at]
	if c == '\n' || c == '$' || c == '%' {
		top.pieces++
		if top.pieces > maxPieces {
			g.fail(top.start, "Text too long", fmt.Sprintf(`A text may have at most %d lines, "$" and "%%" in all.`, maxPieces))
		}
	}
	switch quoted := top.marker == nil; {
	case g.sees("$${") || g.sees("%%{"):
		g.at += 3
	case g.sees("${"):
		g.open('}', 2)
	case g.sees("%{"):
		g.fail(g.at, "Template directive", `A text cannot hold %{ if } or %{ for }. Use ? : inside ${ }, or write "%%{" for these two characters.`)
	case quoted && c == '\n':
		g.fail(top.start, "Unclosed text", `The line ends before this text does. Add the closing ".`)
	case quoted && c == '"':
		g.close()
	case quoted && c == '\\' && g.text[g.at+1] != '\n':
		g.at += 2
	case c == '\n':
		if line, _, _ := bytes.Cut(g.text[g.at+1:], []byte{'\n'}); bytes.Equal(bytes.TrimSpace(line), top.marker) {
			g.at += len(line)
			g.close()
			return
		}
		g.at++
	default:
		g.at++
	}
}

func isLetter(c byte) bool { return c == '_' || ('a' <= c|0x20 && c|0x20 <= 'z') }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
