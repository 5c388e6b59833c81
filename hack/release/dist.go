package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// dist writes an archive for each platform, the chart, and their checksums.
func (r release) dist(ctx context.Context, platforms []platform, helm string) error {
	manual, err := collect(os.DirFS(r.source), "README.md", "docs", "examples", "deploy")
	if err != nil {
		return err
	}
	var names []string
	for _, p := range platforms {
		name, err := r.archive(ctx, p, manual)
		if err != nil {
			return err
		}
		names = append(names, name)
	}
	chartVersion := strings.TrimPrefix(r.version, "v")
	cmd := exec.CommandContext(ctx, helm, "package", filepath.Join(r.source, "deploy", "chart"),
		"--version", chartVersion, "--app-version", r.version, "--destination", r.out)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("packaging the chart: %w\n%s", err, output)
	}
	names = append(names, "reseat-"+chartVersion+".tgz")

	var sums []byte
	for _, name := range names {
		content, err := os.ReadFile(filepath.Join(r.out, name))
		if err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(content), name)
		fmt.Println(filepath.Join(r.out, name))
	}
	return os.WriteFile(filepath.Join(r.out, "checksums.txt"), sums, 0o644)
}

func (r release) archive(ctx context.Context, p platform, manual []entry) (name string, err error) {
	binary, err := r.compile(ctx, p)
	if err != nil {
		return "", err
	}
	folder := fmt.Sprintf("reseat_%s_%s_%s", r.version, p.os, p.arch)
	entries := append([]entry{{name: "reseat", content: binary, executable: true}, {name: "kubectl-reseat", target: "reseat"}}, manual...)
	for i := range entries {
		entries[i].name = folder + "/" + entries[i].name
	}
	packed, err := pack(entries)
	if err != nil {
		return "", err
	}
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, err = zipper.Write(packed)
	if err := errors.Join(err, zipper.Close()); err != nil {
		return "", err
	}
	name = folder + ".tar.gz"
	return name, os.WriteFile(filepath.Join(r.out, name), zipped.Bytes(), 0o644)
}
