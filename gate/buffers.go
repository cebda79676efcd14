package gate

import "sync"

// A call keeps its buffer until its answer ends. Streams of events last long, and have
// little to pass on at a time.
var copyBuffers, eventBuffers = newBufferPool(32 << 10), newBufferPool(8 << 10)

// bufferPool serves the reverse proxy too, as its [net/http/httputil.BufferPool].
type bufferPool struct{ pool sync.Pool }

func newBufferPool(size int) *bufferPool {
	return &bufferPool{sync.Pool{New: func() any { return new(make([]byte, size)) }}}
}

func (p *bufferPool) Get() []byte {
	buf, _ := p.pool.Get().(*[]byte)
	return *buf
}

func (p *bufferPool) Put(buf []byte) { p.pool.Put(&buf) }

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
