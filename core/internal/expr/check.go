package expr

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/core/internal/clientaddr"
	"github.com/penstock-go/penstock/core/internal/fold"
)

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
	case Lower, Trim, Fold:
		return n.signature(Text, Text)
	case Replace:
		return n.checkReplace()
	case Concat, JSON:
		return n.checkTemplate()
	case Length:
		n.Type = Number
		if arg := n.Args[0]; arg.Type != Text && arg.Type != List {
			return fmt.Errorf("length needs a text or a list here, but %s is %s", arg, arg.Type)
		}
		return nil
	case ToNumber:
		return n.signature(Number, Text, Number)
	case StartsWith:
		n.Args[1] = spellLike(n.Args[0], n.Args[1])
		return n.signature(Bool, Text)
	case EndsWith:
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
	a, b := spellLike(n.Args[1], n.Args[0]), spellLike(n.Args[0], n.Args[1])
	n.Args = []*Node{a, b}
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
	case source.Op == Fold && text != fold.Text(text):
		return fmt.Errorf("%s is folded: write fold(%q)", source, text)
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
		n.set = make(map[string]struct{})
		for _, item := range list.Args {
			if err := possibleValue(value, item); err != nil {
				return err
			}
			n.set[spellLike(value, item).Text(nil)] = struct{}{}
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

func (n *Node) checkReplace() (err error) {
	if err := n.signature(Text, Text); err != nil {
		return err
	}
	if !n.Args[1].IsConstant() || !n.Args[2].IsConstant() {
		return errors.New("the pattern and the replacement of replace must be constants, and come after the text")
	}
	n.regexp, err = regexp.Compile(n.Args[1].Text(nil))
	return err
}

// checkTemplate keeps a request's values out of joined texts, where two different
// keys could become one, and a caller's text could reach a response.
func (n *Node) checkTemplate() error {
	n.Type = Text
	for _, arg := range n.Args {
		switch {
		case arg.Type >= List:
			return fmt.Errorf("%s needs a text, a number or a condition here, but %s is %s", n.Op, arg, arg.Type)
		case arg.ReadsRequest():
			return fmt.Errorf("%s can hold the values of a refusal, but %s is from the request", n.Op, arg)
		}
	}
	return nil
}

func (n *Node) checkRanges() error {
	if err := n.signature(Bool, Text, List); err != nil {
		return err
	}
	if !n.Args[1].IsConstant() {
		return errors.New("the ranges of in_cidr must be constants")
	}
	all := make([]netip.Prefix, 0, len(n.Args[1].Args))
	for _, item := range n.Args[1].Args {
		ranges, err := clientaddr.ParseRanges(item.Text(nil))
		if err != nil {
			return err
		}
		all = append(all, ranges...)
	}
	n.ranges = new(clientaddr.NewSet(all))
	return nil
}
