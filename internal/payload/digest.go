package payload

import (
	"context"
	"crypto/sha256"
	"hash"
	"io"
	"sync/atomic"
)

// digest stands for the bytes of a body, as far as they have been read.
type digest struct {
	sum     [sha256.Size]byte
	size    int64
	isWhole bool
}

// recorder hashes a body as it is read.
type recorder struct {
	source  io.Reader
	hash    hash.Hash
	size    int64
	started atomic.Bool
	isWhole bool
}

func record(source io.Reader) *recorder { return &recorder{source: source, hash: sha256.New()} }

func (r *recorder) Read(p []byte) (int, error) {
	r.started.Store(true)
	n, err := r.source.Read(p)
	_, _ = r.hash.Write(p[:n])
	r.size += int64(n)
	r.isWhole = r.isWhole || err == io.EOF
	return n, err
}

// finish reads what is left.
func (r *recorder) finish(ctx context.Context) error {
	if r.isWhole {
		return nil
	}
	_, err := io.Copy(io.Discard, contextReader{ctx, r})
	return err
}

func (r *recorder) digest() digest {
	return digest{[sha256.Size]byte(r.hash.Sum(nil)), r.size, r.isWhole}
}

func digestOf(ctx context.Context, source io.Reader) (digest, error) {
	r := record(source)
	err := r.finish(ctx)
	return r.digest(), err
}

// contextReader stops when its context ends.
type contextReader struct {
	ctx    context.Context
	source io.Reader
}

func (r contextReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.source.Read(p)
}
