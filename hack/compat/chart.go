package main

import (
	"encoding/json"
	"fmt"
	"os"
)

// valueSchema is the part of the chart's schema that names values. Helm refuses
// any value that the schema lacks.
type valueSchema struct {
	Properties map[string]valueSchema `json:"properties"`
	Enum       []string               `json:"enum"`
}

func chartValues() ([]string, error) {
	text, err := os.ReadFile("deploy/chart/values.schema.json")
	if err != nil {
		return nil, err
	}
	var schema valueSchema
	err = json.Unmarshal(text, &schema)
	return schema.paths(""), err
}

func (s valueSchema) paths(prefix string) []string {
	var lines []string
	for name, value := range s.Properties {
		lines = append(lines, prefix+name)
		for _, choice := range value.Enum {
			lines = append(lines, fmt.Sprintf("%s%s=%s", prefix, name, choice))
		}
		lines = append(lines, value.paths(prefix+name+".")...)
	}
	return lines
}
