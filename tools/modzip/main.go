// Command modzip adds one version of a module in a git repository to a folder
// that GOPROXY can name. It applies the same rules as a real proxy.
//
//	modzip PROXY REPO REVISION SUBDIR MODULE VERSION
package main

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"

	"golang.org/x/mod/module"
	modzip "golang.org/x/mod/zip"
)

func main() {
	if len(os.Args) != 7 {
		log.Fatal("usage: modzip PROXY REPO REVISION SUBDIR MODULE VERSION")
	}
	if err := add(os.Args[1], os.Args[2], os.Args[3], os.Args[4], module.Version{Path: os.Args[5], Version: os.Args[6]}); err != nil {
		log.Fatal(err)
	}
}

func add(proxy, repo, revision, subdir string, m module.Version) error {
	var zipped bytes.Buffer
	if err := modzip.CreateFromVCS(&zipped, m, repo, revision, subdir); err != nil {
		return err
	}
	files, err := zip.NewReader(bytes.NewReader(zipped.Bytes()), int64(zipped.Len()))
	if err != nil {
		return err
	}
	goMod, err := fs.ReadFile(files, m.String()+"/go.mod")
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(proxy)
	if err != nil {
		return err
	}
	stem := filepath.Join(m.Path, "@v", m.Version)
	return errors.Join(
		root.MkdirAll(filepath.Dir(stem), 0o750),
		root.WriteFile(stem+".zip", zipped.Bytes(), 0o600),
		root.WriteFile(stem+".mod", goMod, 0o600),
		root.WriteFile(stem+".info", fmt.Appendf(nil, `{"Version":%q}`, m.Version), 0o600),
		root.Close(),
	)
}
