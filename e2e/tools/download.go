package tools

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
)

func (b bundle) fromReleases(ctx context.Context, prefix string, progress io.Writer) error {
	bin := filepath.Join(prefix, "bin")
	if err := os.MkdirAll(bin, 0o755); err != nil {
		return err
	}
	for _, r := range b.releases {
		fmt.Fprintf(progress, "Downloading %s\n", r.url)
		program, err := r.fetch(ctx)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(bin, r.program), program, 0o755); err != nil {
			return err
		}
	}
	return nil
}

// fetch returns the program, once the download has matched its published checksum.
func (r release) fetch(ctx context.Context) ([]byte, error) {
	sums, err := get(ctx, r.checksumURL)
	if err != nil {
		return nil, err
	}
	want, ok := checksumOf(path.Base(r.url), string(sums))
	if !ok {
		return nil, fmt.Errorf("%s has no checksum for %s", r.checksumURL, path.Base(r.url))
	}
	data, err := get(ctx, r.url)
	if err != nil {
		return nil, err
	}
	if got := fmt.Sprintf("%x", sha256.Sum256(data)); got != want {
		return nil, fmt.Errorf("%s has checksum %s, but %s was published", r.url, got, want)
	}
	if !strings.HasSuffix(r.url, ".tar.gz") {
		return data, nil
	}
	program, err := extract(data, r.program)
	if err != nil {
		return nil, fmt.Errorf("unpacking %s: %w", r.url, err)
	}
	return program, nil
}

// checksumOf reads either a bare digest or the output of sha256sum.
func checksumOf(file, sums string) (string, bool) {
	for line := range strings.Lines(sums) {
		fields := strings.Fields(line)
		if len(fields) == 1 || len(fields) == 2 && fields[1] == file {
			return fields[0], true
		}
	}
	return "", false
}

func extract(archive []byte, program string) ([]byte, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	files := tar.NewReader(unzipped)
	for {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return nil, fmt.Errorf("it holds no %s", program)
		}
		if err != nil {
			return nil, err
		}
		if header.Typeflag == tar.TypeReg && path.Base(header.Name) == program {
			return io.ReadAll(files)
		}
	}
}

func get(ctx context.Context, url string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s", url, resp.Status)
	}
	return io.ReadAll(resp.Body)
}
