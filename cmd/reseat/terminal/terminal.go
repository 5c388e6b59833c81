// Package terminal prints text for people. Whatever it is given stays text: no
// control character gets through, and only it adds colour.
package terminal

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"
)

// Style is how a Span looks where colour is on. Its value is the SGR parameter.
type Style string

// The styles.
const (
	Plain Style = ""
	Bold  Style = "1"
	Faint Style = "2"
	Bad   Style = "31"
	Good  Style = "32"
	Warn  Style = "33"
)

// Span is text in one style.
type Span struct {
	text  string
	style Style
}

// Text returns a span of the text.
func (s Style) Text(text string) Span { return Span{Clean(text), s} }

// Textf returns a span of formatted text.
func (s Style) Textf(format string, args ...any) Span { return s.Text(fmt.Sprintf(format, args...)) }

func (s Span) width() int { return utf8.RuneCountInString(s.text) }

// Clean spells out every character that a terminal would obey or hide, as Go does in a string.
func Clean(text string) string { return cleanBut(text, "") }

// CleanLines is Clean for text whose line breaks and tabs are meant.
func CleanLines(text string) string { return cleanBut(text, "\n\t") }

func cleanBut(text, kept string) string {
	var clean strings.Builder
	for _, r := range strings.ToValidUTF8(text, string(utf8.RuneError)) {
		if strconv.IsPrint(r) || strings.ContainsRune(kept, r) {
			clean.WriteRune(r)
		} else {
			clean.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return clean.String()
}

// Is reports whether w is a terminal that understands escape sequences.
func Is(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" //nolint:gosec // a descriptor is small
}

// Colourful reports whether colour is welcome on w.
func Colourful(w io.Writer) bool { return Is(w) && os.Getenv("NO_COLOR") == "" }

// Printer writes lines and tables. Flush reports any error.
type Printer struct {
	out    *bufio.Writer
	colour bool
}

// NewPrinter returns a Printer.
func NewPrinter(w io.Writer, colour bool) *Printer { return &Printer{bufio.NewWriter(w), colour} }

// Flush ends the output.
func (p *Printer) Flush() error { return p.out.Flush() }

// Line prints the spans and a line break.
func (p *Printer) Line(spans ...Span) {
	for _, span := range spans {
		if p.colour && span.style != Plain && span.text != "" {
			fmt.Fprintf(p.out, "\x1b[%sm%s\x1b[0m", span.style, span.text)
		} else {
			fmt.Fprint(p.out, span.text)
		}
	}
	fmt.Fprintln(p.out)
}

// Heading starts a section. The remark follows its title.
func (p *Printer) Heading(title, remark string) {
	p.Line()
	p.Line(Bold.Text(title), Plain.Text(remark))
}

// Row is one line of a table.
type Row []Span

// Header returns a row of column names.
func Header(names ...string) Row {
	row := make(Row, len(names))
	for i, name := range names {
		row[i] = Faint.Text(name)
	}
	return row
}

// Table prints the rows in columns. A row's last cell may overrun its column.
func (p *Printer) Table(indent int, rows []Row) {
	var widths []int
	for i, row := range rows {
		for len(row) > 0 && row[len(row)-1].text == "" {
			row = row[:len(row)-1]
		}
		rows[i] = row
		for column := range len(row) - 1 {
			if column == len(widths) {
				widths = append(widths, 0)
			}
			widths[column] = max(widths[column], row[column].width())
		}
	}
	for _, row := range rows {
		var line []Span
		gap := indent
		for column, cell := range row {
			line = append(line, Span{text: strings.Repeat(" ", gap)}, cell)
			if column < len(row)-1 {
				gap = widths[column] - cell.width() + 2
			}
		}
		p.Line(line...)
	}
}

const barWidth = 20

// Bar draws a share from 0 to 1, with its percentage.
func Bar(share float64) Span {
	filled := min(barWidth, max(0, int(share*barWidth+0.5)))
	style := Plain
	if share >= 0.9 {
		style = Warn
	}
	return style.Textf("%s%s %3.0f%%", strings.Repeat("█", filled), strings.Repeat("░", barWidth-filled), 100*share)
}

// Count returns "1 pod" or "2 pods".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
