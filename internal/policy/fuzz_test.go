package policy_test

import (
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	"reseat.dev/reseat/internal/policy"
)

func seeds(t testing.TB) []string {
	t.Helper()
	texts := slices.Collect(maps.Values(cleanForms(t)))
	for _, tc := range plainMistakes {
		texts = append(texts, tc.text)
	}
	for _, tc := range refusals {
		texts = append(texts, tc.text)
	}
	for _, pair := range equivalents {
		texts = append(texts, pair[:]...)
	}
	slices.Sort(texts)
	return slices.DeleteFunc(texts, func(text string) bool { return len(text) > policy.MaxSize || text == billionLaughs() })
}

// checkAnyInput holds for every input: a refusal has a located cause, and what loads converts.
func checkAnyInput(t *testing.T, text string) {
	defer func() {
		if r := recover(); r != nil || t.Failed() {
			t.Logf("input:\n%s", text)
			if r != nil {
				panic(r)
			}
		}
	}()
	p, problems := load(text)
	if refused := slices.ContainsFunc(problems, func(p policy.Problem) bool { return p.Severity == policy.Error }); refused != (p == nil) {
		t.Fatalf("loaded is %t, with problems %v", p != nil, problems)
	}
	for _, problem := range problems {
		if problem.Line < 1 || problem.Fix == "" {
			t.Fatalf("no line or no fix in %s", problem)
		}
	}
	if p != nil {
		convert(t, p)
	}
}

func FuzzLoad(f *testing.F) {
	for _, text := range seeds(f) {
		f.Add(text)
	}
	f.Fuzz(checkAnyInput)
}

// Swapping whole words keeps most files valid YAML, so it reaches deeper than changing bytes does.
func TestPoliciesWithWordsSwapped(t *testing.T) {
	texts, word := seeds(t), regexp.MustCompile(`\{[^{}\n]*\}|\[[^\[\]\n]*\]|[\w./=%]+`)
	words := []string{"null", "{}", "[]", `""`, "[null]", "[{}]", "0", "-1"}
	words = slices.Repeat(words, 100)
	for _, text := range texts {
		words = append(words, word.FindAllString(text, -1)...)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		text := texts[random.IntN(len(texts))]
		for range 1 + random.IntN(2) {
			if spans := word.FindAllStringIndex(text, -1); spans != nil {
				span := spans[random.IntN(len(spans))]
				text = text[:span[0]] + words[random.IntN(len(words))] + text[span[1]:]
			}
		}
		checkAnyInput(t, text)
	}
}
