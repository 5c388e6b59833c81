package policy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"

	"go.yaml.in/yaml/v3"
)

const (
	fixIndentation = "check the indentation, which a paste may have lost"
	fixTemplate    = "render the file first, or write the value in its place"
)

var (
	placeholder   = regexp.MustCompile(`\$\{[A-Za-z_][^}\n]*\}|\$\([A-Za-z_]\w*\)|^\$[A-Z_]+$|\{\{.*\}\}|\{%.*%\}`)
	yamlError     = regexp.MustCompile(`^yaml: (?:line (\d+): )?(?s:(.*))`)
	unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
	// Web pages turn spaces into no-break ones, and editors add marks that take up no room.
	invisibles = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ", "\ufeff", "", "\u200b", "")
)

// plainText undoes what editors and shells do to a file without changing how it looks.
func plainText(data []byte) string {
	var order binary.ByteOrder
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}):
		order = binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		order = binary.BigEndian
	default:
		return invisibles.Replace(strings.ToValidUTF8(string(data), "\ufffd"))
	}
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return invisibles.Replace(string(utf16.Decode(units)))
}

// parse returns the documents of a text that are not empty, or why it cannot be read.
func (l *loader) parse(text string, at position) ([]*node, *Problem) {
	var documents []*node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	builder := treeBuilder{at: at, expanded: &l.expanded}
	for {
		var y yaml.Node
		if err := decoder.Decode(&y); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			p := syntaxProblem(text, err)
			p.Line = at.line(p.Line)
			return nil, &p
		}
		document := builder.build(&y, 0, false)
		if builder.runaway != 0 {
			return nil, &Problem{Severity: Error, Line: builder.runaway,
				Message: "aliases or nesting expand far beyond the size of a policy", Fix: "write the values out, without aliases that refer to aliases"}
		}
		if !document.is(nullNode) {
			documents = append(documents, document)
		}
	}
}

// syntaxProblem names the likely cause of a parser's error.
func syntaxProblem(text string, err error) Problem {
	p := Problem{Severity: Error, Line: 1, Message: "not valid YAML: " + err.Error(), Fix: fixIndentation + ", and the quotes and brackets from this line on"}
	if m := yamlError.FindStringSubmatch(err.Error()); m != nil {
		p.Message = "not valid YAML: " + m[2]
		if line, err := strconv.Atoi(m[1]); err == nil {
			p.Line = line
		}
	}
	anchor := unknownAnchor.FindStringSubmatch(p.Message)
	isJSON := strings.HasPrefix(strings.TrimSpace(text), "{")
	for i, line := range strings.Split(text, "\n") {
		code, _, _ := strings.Cut(line, "#")
		switch indent := code[:len(code)-len(strings.TrimLeft(code, " \t"))]; {
		case anchor != nil:
			if strings.Contains(code, "*"+anchor[1]) {
				return Problem{Severity: Error, Line: i + 1, Message: p.Message, Fix: "define the anchor above this line, or quote the value"}
			}
		case strings.HasPrefix(line, "```"):
			return Problem{Severity: Error, Line: i + 1, Message: "not valid YAML: this is a Markdown code fence", Fix: "keep only the text between the fences"}
		case i+1 < p.Line:
		case placeholder.MatchString(code):
			return Problem{Severity: Error, Line: i + 1, Message: unrendered(code), Fix: fixTemplate}
		case strings.Contains(indent, "\t") && indent != code && !isJSON:
			return Problem{Severity: Error, Line: i + 1, Message: "not valid YAML: the line is indented with a tab", Fix: "indent with spaces"}
		}
	}
	return p
}

func unrendered(text string) string {
	return fmt.Sprintf("%s is an unrendered template variable", quote(placeholder.FindString(text)))
}

// screen refuses the repeated keys and template variables in a policy.
func (l *loader) screen(n *node) {
	for _, text := range []string{n.key, n.text} {
		if placeholder.MatchString(text) {
			l.refuse(n, unrendered(text), fixTemplate)
		}
	}
	first := map[string]int{}
	for _, child := range n.children {
		if line, repeated := first[child.key]; repeated && n.is(mapNode) {
			l.refuse(child, fmt.Sprintf("the key %s is repeated from line %d", quote(child.key), line), "keep one, or "+fixIndentation)
		} else {
			first[child.key] = child.line
		}
		l.screen(child)
	}
}

// quote shows a piece of the file in a message, cut to a readable length.
func quote(text string) string {
	const limit = 80
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + "..."
	}
	return strconv.Quote(text)
}
