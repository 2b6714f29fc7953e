package agent

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Limits on the arguments of one call.
const (
	MaxArgumentBytes = 1 << 20
	MaxArgumentDepth = 32
	// maxNumberLength and maxExponentDigits keep exact arithmetic on a number cheap.
	maxNumberLength   = 128
	maxExponentDigits = 3
)

// Arguments is one frozen JSON object, in the one spelling that the policy, the card, the audit log
// and the server all get. Keys keep their order and numbers keep their digits.
type Arguments struct{ text string }

// Argument is one member of Arguments.
type Argument struct {
	Name  string
	Value json.RawMessage
}

// ParseArguments freezes text. It refuses whatever two JSON parsers might read differently.
func ParseArguments(text string) (Arguments, error) {
	text = strings.TrimSpace(text)
	switch {
	case text == "" || text == "null":
		return Arguments{}, nil
	case len(text) > MaxArgumentBytes:
		return Arguments{}, fmt.Errorf("the arguments are over the limit of %d bytes", MaxArgumentBytes)
	case text[0] != '{':
		return Arguments{}, errors.New("the arguments must be a JSON object")
	case !utf8.ValidString(text):
		return Arguments{}, errors.New("the arguments are not valid UTF-8")
	}
	f := freezer{in: json.NewDecoder(strings.NewReader(text))}
	f.in.UseNumber()
	if err := f.value(0); err != nil {
		return Arguments{}, fmt.Errorf("the arguments are not usable JSON: %w", err)
	}
	if _, err := f.in.Token(); !errors.Is(err, io.EOF) {
		return Arguments{}, errors.New("the arguments have text after the JSON object")
	}
	if f.out.Len() == len("{}") {
		return Arguments{}, nil
	}
	return Arguments{f.out.String()}, nil
}

// NewArguments freezes an object with these members.
func NewArguments(members []Argument) (Arguments, error) {
	pairs := make([]string, len(members))
	for i, member := range members {
		if !json.Valid(member.Value) {
			return Arguments{}, fmt.Errorf("the value of %q is not JSON", member.Name)
		}
		pairs[i] = string(QuoteJSON(member.Name)) + ":" + string(member.Value)
	}
	return ParseArguments("{" + strings.Join(pairs, ",") + "}")
}

// String is the JSON text.
func (a Arguments) String() string {
	if a.text == "" {
		return "{}"
	}
	return a.text
}

// Members lists the top-level arguments in order.
func (a Arguments) Members() []Argument {
	members, _ := objectMembers([]byte(a.String())) // frozen text is always an object
	return members
}

// Equal reports whether both have the same members, in any order.
func (a Arguments) Equal(other Arguments) bool {
	sorted := func(arguments Arguments) []Argument {
		return slices.SortedFunc(slices.Values(arguments.Members()), func(x, y Argument) int { return strings.Compare(x.Name, y.Name) })
	}
	return slices.EqualFunc(sorted(a), sorted(other), func(x, y Argument) bool { return x.Name == y.Name && bytes.Equal(x.Value, y.Value) })
}

// MarshalJSON writes the object itself.
func (a Arguments) MarshalJSON() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalJSON freezes the object again, which undoes any escaping that an encoder added.
func (a *Arguments) UnmarshalJSON(data []byte) error {
	f := freezer{in: json.NewDecoder(bytes.NewReader(data))}
	f.in.UseNumber()
	if err := f.value(0); err != nil {
		return err
	}
	if a.text = f.out.String(); a.text == "{}" || a.text == "null" {
		a.text = ""
	}
	return nil
}

// QuoteJSON spells text as a JSON string, without the HTML escapes that json.Marshal adds.
func QuoteJSON(text string) json.RawMessage {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

// objectMembers reads a JSON object in order, which a map cannot.
func objectMembers(object []byte) ([]Argument, error) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	if open, err := decoder.Token(); err != nil || open != json.Delim('{') {
		return nil, errors.New("not a JSON object")
	}
	var members []Argument
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		var member Argument
		member.Name, _ = key.(string)
		if err := decoder.Decode(&member.Value); err != nil {
			return nil, err
		}
		members = append(members, member)
	}
	return members, nil
}

// freezer copies JSON token by token, so that what it writes is exactly what it understood.
type freezer struct {
	in  *json.Decoder
	out bytes.Buffer
}

func (f *freezer) value(depth int) error {
	token, err := f.in.Token()
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	} else if err != nil {
		return err
	}
	switch token := token.(type) {
	case json.Delim:
		return f.container(token, depth+1)
	case string:
		f.out.Write(QuoteJSON(token))
	case json.Number:
		_, exponent, _ := strings.Cut(strings.ToLower(string(token)), "e")
		if len(token) > maxNumberLength || len(strings.TrimLeft(exponent, "+-0")) > maxExponentDigits {
			return errors.New("a number is too large")
		}
		f.out.WriteString(string(token))
	case bool:
		fmt.Fprint(&f.out, token)
	case nil:
		f.out.WriteString("null")
	}
	return nil
}

func (f *freezer) container(open json.Delim, depth int) error {
	if depth > MaxArgumentDepth {
		return fmt.Errorf("nesting is over the limit of %d levels", MaxArgumentDepth)
	}
	f.out.WriteString(open.String())
	seen := map[string]string{}
	for first := true; f.in.More(); first = false {
		if !first {
			f.out.WriteByte(',')
		}
		if open == '{' {
			if err := f.key(seen); err != nil {
				return err
			}
		}
		if err := f.value(depth); err != nil {
			return err
		}
	}
	closing, err := f.in.Token()
	if err != nil {
		return io.ErrUnexpectedEOF
	}
	fmt.Fprint(&f.out, closing)
	return nil
}

func (f *freezer) key(seen map[string]string) error {
	token, err := f.in.Token()
	if err != nil {
		return err
	}
	key, _ := token.(string)
	folded := foldCase(key)
	if earlier, ok := seen[folded]; ok {
		return fmt.Errorf("the key %q repeats %q", key, earlier)
	}
	seen[folded] = key
	f.out.Write(QuoteJSON(key))
	f.out.WriteByte(':')
	return nil
}

// foldCase gives one spelling to all keys that a case-blind parser, such as Go's, takes as equal.
func foldCase(key string) string {
	return strings.Map(func(r rune) rune { return unicode.ToUpper(unicode.ToLower(r)) }, key)
}
