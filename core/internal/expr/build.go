package expr

import (
	"errors"
	"fmt"
	"math"
	"net/textproto"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/penstock-go/penstock/core/internal/clientaddr"
	"github.com/penstock-go/penstock/core/internal/scalar"
)

// maxSize stops named expressions that use each other twice from multiplying
// into a tree that would stall every request.
const maxSize = 10_000

func invalid(format string, args ...any) *Node {
	return &Node{Err: fmt.Errorf(format, args...)}
}

// TextConstant is a fixed text.
func TextConstant(text string) *Node { return &Node{Op: Constant, Type: Text, Name: text, size: 1} }

// BoolConstant is a fixed condition.
func BoolConstant(truth bool) *Node {
	return &Node{Op: Constant, Type: Bool, Name: strconv.FormatBool(truth), truth: truth, size: 1}
}

// NumberConstant is a fixed number.
func NumberConstant(number float64) *Node {
	if math.IsNaN(number) || math.IsInf(number, 0) {
		return invalid("the number is not finite")
	}
	return &Node{Op: Constant, Type: Number, Name: scalar.Float(number), number: number, size: 1}
}

// IntConstant is a fixed whole number, whose text keeps every digit.
func IntConstant(number int64) *Node {
	n := NumberConstant(float64(number))
	n.Name = strconv.FormatInt(number, 10)
	return n
}

// Shared is the key that all callers have.
func Shared() *Node { return &Node{Op: Everyone, Type: NoKey, size: 1} }

// Source reads one value of the request. Header to Body take a name.
func Source(op Op, name string) *Node {
	if op >= Header && op <= Body && strings.TrimSpace(name) == "" {
		return invalid("%s needs a name", op)
	}
	if op == Header {
		if !IsToken(name) {
			return invalid("%q is not a header name", name)
		}
		if name = textproto.CanonicalMIMEHeaderKey(name); name == "Host" {
			return Source(Host, "") // servers keep it apart from the other headers
		}
	}
	return &Node{Op: op, Type: Text, Name: name, reads: 1 << op, size: 1}
}

// IsToken reports whether name can be the name of a header.
func IsToken(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
	})
}

// Call reads a text through the program's own function.
func Call(call func(Env) string) *Node {
	n := Source(Func, "")
	n.Call = call
	return n
}

// FuncNames tells the Funcs of one policy apart: func, func2, func3, in the order met.
type FuncNames map[*Node]*Node

// Rename returns a copy of the tree in which each Func has its name.
func (names FuncNames) Rename(n *Node) *Node {
	if !n.Reads(Func) {
		return n
	}
	if names[n] != nil {
		return names[n]
	}
	named := *n
	if n.Op == Func {
		if names[n] = &named; len(names) > 1 {
			named.Name = strconv.Itoa(len(names))
		}
	}
	named.Args = slices.Clone(n.Args)
	for i, arg := range n.Args {
		named.Args[i] = names.Rename(arg)
	}
	return &named
}

// Apply builds a function call or an operator, and checks its arguments.
func Apply(op Op, args ...*Node) *Node {
	n := &Node{Op: op, Args: args, size: 1}
	for _, arg := range args {
		if arg == nil {
			return invalid("%s has an empty argument", op)
		}
		if arg.Err != nil {
			return arg
		}
		n.reads |= arg.reads
		if op != Items || arg.Op != Constant { // long lists of constants are looked up, not walked
			n.size += arg.size
		}
	}
	if n.size > maxSize {
		return invalid("the expression has more than %d parts", maxSize)
	}
	if err := n.check(); err != nil {
		return &Node{Err: err}
	}
	return n
}

// check sets n.Type, and prepares what can be prepared.
func (n *Node) check() error {
	switch n.Op {
	case Items:
		n.Type = List
		if slices.ContainsFunc(n.Args, func(item *Node) bool { return item.Type >= List }) {
			return errors.New("a list cannot hold another list, or everyone")
		}
		return nil
	case Coalesce:
		if len(n.Args) == 0 {
			return errors.New("coalesce needs an argument")
		}
		return n.signature(Text, Text)
	case Lower, Trim:
		return n.signature(Text, Text)
	case ToNumber:
		return n.signature(Number, Text, Number)
	case StartsWith, EndsWith:
		return n.signature(Bool, Text)
	case Not, And, Or:
		return n.signature(Bool, Bool)
	case Less, LessOrEqual, Greater, GreaterOrEqual:
		return n.signature(Bool, Number)
	case Add, Subtract, Multiply, Divide, Modulo:
		return n.signature(Number, Number)
	case Equal, NotEqual:
		return n.checkEquality()
	case If:
		if then := n.Args[1].Type; then < List {
			return n.signature(then, Bool, then)
		}
		return errors.New("? : chooses between texts, numbers or conditions")
	case Contains:
		return n.checkContains()
	case Matches:
		return n.checkMatches()
	}
	return n.checkRanges()
}

// signature checks the arguments against params, whose last repeats.
func (n *Node) signature(result Type, params ...Type) error {
	n.Type = result
	for i, arg := range n.Args {
		if want := params[min(i, len(params)-1)]; arg.Type != want {
			return fmt.Errorf("%s needs %s here, but %s", n.Op, want, Mismatch(arg, want))
		}
	}
	return nil
}

// Mismatch says that n is not of the wanted type, and how to get there.
func Mismatch(n *Node, want Type) string {
	text := fmt.Sprintf("%s is %s", n, n.Type)
	switch {
	case n.Type == Text && want == Number && n.Op != Constant:
		return fmt.Sprintf("%s: write number(%s, default)", text, n)
	case n.Type == Text && want == Bool && n.Op != Constant:
		return fmt.Sprintf(`%s: compare it, as in %s == true or %s != ""`, text, n, n)
	}
	return text
}

func (n *Node) checkEquality() error {
	n.Type = Bool
	a, b := n.Args[0], n.Args[1]
	if a.Type != Text {
		a, b = b, a
	}
	switch {
	case a.Type >= List || b.Type >= List:
		return fmt.Errorf("%s cannot compare %s with %s: to look in a list, use contains", n.Op, a.Type, b.Type)
	case a.Type != b.Type && (a.Type != Text || b.Op != Constant):
		return fmt.Errorf("%s cannot compare with %s, as %s", n.Op, b.Type, Mismatch(a, b.Type))
	}
	if b.Op != Constant {
		a, b = b, a
	}
	return possibleValue(a, b)
}

// possibleValue rejects a constant that a source can never equal, because the
// comparison would fail in silence.
func possibleValue(source, constant *Node) error {
	if constant.Op != Constant {
		return nil
	}
	text := constant.Name
	switch {
	case source.Op == Method && text != strings.ToUpper(text):
		return fmt.Errorf("method is in upper case: write %q", strings.ToUpper(text))
	case (source.Op == Host || source.Op == Lower) && text != strings.ToLower(text):
		return fmt.Errorf("%s is in lower case: write %q", source, strings.ToLower(text))
	case source.Op == IP && strings.Contains(text, "/"):
		return fmt.Errorf("ip is one address: for a range, write in_cidr(ip, [%q])", text)
	case source.Op == IP:
		if addr := clientaddr.Parse(text); addr.IsValid() && addr.String() != text {
			return fmt.Errorf("ip spells this address %q", addr.String())
		}
	}
	return nil
}

func (n *Node) checkContains() error {
	n.Type = Bool
	list, value := n.Args[0], n.Args[1]
	if list.Type != List && list.Op != Claim {
		return fmt.Errorf("contains looks in a list or a claim, but %s is %s: to look inside text, use matches", list, list.Type)
	}
	if value.Type >= List {
		return fmt.Errorf("contains looks for one value, but %s is %s", value, value.Type)
	}
	if list.IsConstant() {
		n.set = make(map[string]struct{}, len(list.Args))
		for _, item := range list.Args {
			if err := possibleValue(value, item); err != nil {
				return err
			}
			n.set[item.Text(nil)] = struct{}{}
		}
	}
	return nil
}

func (n *Node) checkMatches() (err error) {
	if err := n.signature(Bool, Text); err != nil {
		return err
	}
	if !n.Args[1].IsConstant() {
		return errors.New("the pattern of matches must be a constant, and comes second")
	}
	n.regexp, err = regexp.Compile(n.Args[1].Text(nil))
	return err
}

func (n *Node) checkRanges() error {
	if err := n.signature(Bool, Text, List); err != nil {
		return err
	}
	if !n.Args[1].IsConstant() {
		return errors.New("the ranges of in_cidr must be constants")
	}
	for _, item := range n.Args[1].Args {
		ranges, err := clientaddr.ParseRanges(item.Text(nil))
		if err != nil {
			return err
		}
		n.ranges = append(n.ranges, ranges...)
	}
	return nil
}
