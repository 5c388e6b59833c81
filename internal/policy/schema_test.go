package policy_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"

	"reseat.dev/reseat/internal/policy"
	"reseat.dev/reseat/strategies"
)

const schemaPath = "../../examples/policy.schema.json"

var update = flag.Bool("update", false, "rewrite the policy schema, and write an example for each strategy that has none")

// fieldComments reads the doc comments of the settings, which become the schema's descriptions.
func fieldComments(t *testing.T) func(reflect.Type, reflect.StructField) string {
	comments := map[[2]string]string{}
	for _, path := range append(glob(t, "*.go"), glob(t, "../../strategies/*.go")...) {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		owner := ""
		ast.Inspect(file, func(n ast.Node) bool {
			if spec, ok := n.(*ast.TypeSpec); ok {
				owner = spec.Name.Name
			} else if f, ok := n.(*ast.Field); ok && f.Tag != nil && len(f.Names) == 1 {
				text := strings.Join(strings.Fields(f.Doc.Text()), " ")
				comments[[2]string{owner, f.Names[0].Name}] = text
				comments[[2]string{"", f.Names[0].Name + strings.Trim(f.Tag.Value, "`")}] = text
			}
			return true
		})
	}
	return func(owner reflect.Type, f reflect.StructField) string {
		if len(f.Index) > 1 {
			owner = owner.FieldByIndex(f.Index[:len(f.Index)-1]).Type
		}
		key := [2]string{owner.Name(), f.Name}
		if owner.Name() == "" { // an anonymous struct's field is known by its tag
			key[1] += string(f.Tag)
		}
		return strings.Replace(comments[key], f.Name, f.Tag.Get("json"), 1)
	}
}

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	if err != nil || len(paths) == 0 {
		t.Fatalf("nothing matches %s (%v)", pattern, err)
	}
	return paths
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestTheSchemaIsInStepWithTheCode(t *testing.T) {
	want, err := json.MarshalIndent(policy.Schema(strategies.Catalog, fieldComments(t)), "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	want = append(want, '\n')
	if *update {
		if err := os.WriteFile(schemaPath, want, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if read(t, schemaPath) != string(want) {
		t.Error("the schema is out of date: run make generate")
	}
}

func schemaValidator(t *testing.T) func(text string) error {
	schema, err := jsonschema.NewCompiler().Compile(schemaPath)
	if err != nil {
		t.Fatal(err)
	}
	return func(text string) error {
		data, err := yaml.YAMLToJSON([]byte(text))
		if err != nil {
			return err
		}
		value, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
		if err != nil {
			return err
		}
		return schema.Validate(value)
	}
}

func TestTheSchemaAgreesWithTheLoader(t *testing.T) {
	validate := schemaValidator(t)
	for _, text := range seeds(t) {
		if p, _ := load(text); p != nil {
			if err := validate(convert(t, p)); err != nil {
				t.Errorf("the schema rejects what convert prints: %v", err)
			}
		}
	}
	for _, name := range []string{"a misspelt limit", "a misspelt exclude", "a misspelt state", "a fork's plugin", "a threshold over 100", "a negative limit", "an age with no unit"} {
		if validate(refusals[name].text) == nil {
			t.Errorf("the schema accepts %s", name)
		}
	}
}

// writeExample enables the strategy with its defaults, in a file that may then be edited.
func writeExample(t *testing.T, entry policy.Entry) {
	path := "../../examples/" + strings.ToLower(regexp.MustCompile(`([a-z])([A-Z])`).ReplaceAllString(entry.Name, "$1-$2")) + ".yaml"
	text := "# yaml-language-server: $schema=policy.schema.json\n" + v2 + fmt.Sprintf(`profiles:
  - name: default
    pluginConfig:
      # These are the default preset's protections. Without them a policy gets upstream's.
      - name: DefaultEvictor
        args:
          podProtections:
            defaultDisabled: [PodsWithEmptyDir]
            extraEnabled: [PodsWithPVCUnlessEnabled]
      - name: %[1]s
    plugins:
      %[2]s:
        enabled: [%[1]s]
`, entry.Name, entry.Point)
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	if _, problems := load(text); len(problems) > 0 {
		t.Errorf("%s needs arguments, so add them: %v", path, problems)
	}
}

func TestTheExamples(t *testing.T) {
	validate, all := schemaValidator(t), &policy.Policy{}
	for _, path := range glob(t, "../../examples/*.yaml") {
		text := read(t, path)
		p, problems := load(text)
		if len(problems) > 0 {
			t.Fatalf("%s: %v", path, problems)
		}
		convert(t, p)
		if err := validate(text); err != nil && p.Format == policy.Plain {
			t.Errorf("%s: %v", path, err)
		}
		usual := policy.Default(strategies.Catalog).Profiles[0].Evictor.Protect
		if !reflect.DeepEqual(p.Profiles[0].Evictor.Protect, usual) && p.Preset == "" && !strings.Contains(text, "Unlike the default preset") {
			t.Errorf("%s changes what is protected, and doesn't say so", path)
		}
		all.Profiles = append(all.Profiles, p.Profiles...)
	}
	for _, entry := range strategies.Catalog {
		switch {
		case all.Enables(entry.Name):
		case *update:
			writeExample(t, entry)
		default:
			t.Errorf("no example shows %s: run make generate", entry.Name)
		}
	}
	if convert(t, mustLoad(t, read(t, "../../examples/default.yaml"))) != convert(t, policy.Default(strategies.Catalog)) {
		t.Error("examples/default.yaml is not the default policy")
	}
}
