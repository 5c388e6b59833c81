package terminal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"unicode/utf8"

	"sigs.k8s.io/yaml"
)

// WriteJSON prints a document as JSON, with every unprintable character escaped.
func WriteJSON[T any](w io.Writer, document T) error {
	var text, escaped bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(document); err != nil {
		return err
	}
	// The encoder lets DEL and the 8-bit controls through. They can only be within strings.
	for _, r := range text.String() {
		if r == '\n' || strconv.IsPrint(r) {
			escaped.WriteRune(r)
			continue
		}
		// Beyond 16 bits JSON needs surrogates, which YAML refuses. No control is out there.
		if r > 0xffff {
			r = utf8.RuneError
		}
		fmt.Fprintf(&escaped, `\u%04x`, r)
	}
	_, err := escaped.WriteTo(w)
	return err
}

// WriteYAML prints a document as YAML, which escapes control characters by itself.
func WriteYAML[T any](w io.Writer, document T) error {
	var text bytes.Buffer
	if err := WriteJSON(&text, document); err != nil {
		return err
	}
	converted, err := yaml.JSONToYAML(text.Bytes())
	if err == nil {
		_, err = w.Write(converted)
	}
	return err
}
