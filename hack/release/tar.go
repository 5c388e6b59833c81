package main

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"path"
	"time"
)

// entry is a file, or a symbolic link if it has a target.
type entry struct {
	name       string
	content    []byte
	executable bool
	target     string
}

// pack gives every entry the same owner and time, so that equal input makes equal bytes.
func pack(entries []entry) ([]byte, error) {
	var packed bytes.Buffer
	writer := tar.NewWriter(&packed)
	written := map[string]bool{".": true}
	var write func(header *tar.Header) error
	write = func(header *tar.Header) error {
		if dir := path.Dir(path.Clean(header.Name)); !written[dir] {
			written[dir] = true
			if err := write(&tar.Header{Typeflag: tar.TypeDir, Name: dir + "/", Mode: 0o755}); err != nil {
				return err
			}
		}
		header.ModTime = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
		return writer.WriteHeader(header)
	}
	for _, e := range entries {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: e.name, Mode: 0o644, Size: int64(len(e.content)), Linkname: e.target}
		if e.executable {
			header.Mode = 0o755
		}
		if e.target != "" {
			header.Typeflag, header.Mode = tar.TypeSymlink, 0o777
		}
		if err := write(header); err != nil {
			return nil, err
		}
		if _, err := writer.Write(e.content); err != nil {
			return nil, err
		}
	}
	err := writer.Close()
	return packed.Bytes(), err
}

// collect reads the named files and folders.
func collect(files fs.FS, roots ...string) ([]entry, error) {
	var entries []entry
	for _, root := range roots {
		err := fs.WalkDir(files, root, func(name string, d fs.DirEntry, err error) error {
			if err != nil || d.IsDir() {
				return err
			}
			content, err := fs.ReadFile(files, name)
			entries = append(entries, entry{name: name, content: content})
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return entries, nil
}
