package unpack

import (
	"encoding/binary"
	"hash/fnv"
	"math"
)

// The layout of a meta page of bbolt, etcd's database, on a little-endian host. The first two pages are such.
const (
	boltMagic = 0xED0CDAED

	magicAt       = 16
	pageSizeAt    = 24
	highWaterAt   = 56
	transactionAt = 64
	checksumAt    = 72
	metaEnd       = 80

	minPageSize = 1 << 10
	maxPageSize = 1 << 16
)

// boltMeta is what a meta page says.
type boltMeta struct {
	pageSize int64
	// size reaches to the high-water mark. A member's file is longer, since it grows in large steps.
	size        int64
	transaction uint64
}

// isDatabase is true of a damaged one too, as long as either meta page can be recognised.
func isDatabase(start []byte) bool {
	_, valid := currentMeta(start)
	return valid || hasMagic(start)
}

func hasMagic(page []byte) bool {
	return len(page) >= magicAt+4 && binary.LittleEndian.Uint32(page[magicAt:]) == boltMagic
}

// currentMeta chooses as bbolt does: the later of the meta pages that are valid, since a crash may have torn one.
func currentMeta(start []byte) (boltMeta, bool) {
	first, firstValid := parseMeta(start)
	for offset := minPageSize; offset <= maxPageSize && offset < len(start); offset *= 2 {
		second, valid := parseMeta(start[offset:])
		isSecondPage := valid && second.pageSize == int64(offset)
		if isSecondPage && (!firstValid || second.transaction > first.transaction) {
			return second, true
		}
	}
	return first, firstValid
}

func parseMeta(page []byte) (boltMeta, bool) {
	if len(page) < metaEnd || !hasMagic(page) {
		return boltMeta{}, false
	}
	checksum := fnv.New64a()
	checksum.Write(page[magicAt:checksumAt])
	if checksum.Sum64() != binary.LittleEndian.Uint64(page[checksumAt:]) {
		return boltMeta{}, false
	}
	pageSize := int64(binary.LittleEndian.Uint32(page[pageSizeAt:]))
	pages := binary.LittleEndian.Uint64(page[highWaterAt:])
	if pageSize < minPageSize || pages > uint64(math.MaxInt64/pageSize) {
		return boltMeta{}, false
	}
	transaction := binary.LittleEndian.Uint64(page[transactionAt:])
	return boltMeta{pageSize: pageSize, size: int64(pages) * pageSize, transaction: transaction}, true
}
