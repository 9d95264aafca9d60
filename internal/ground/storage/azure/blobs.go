package azure

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/cloud"
)

func value[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

// isFolder recognises a directory of a hierarchical namespace, or Hadoop's
// imitation of one.
func isFolder(metadata map[string]*string) bool {
	for name, flag := range metadata {
		if strings.EqualFold(name, "hdi_isfolder") {
			return strings.EqualFold(value(flag), "true")
		}
	}
	return false
}

func (s *service) properties(ctx context.Context, at storage.Location) (blob.GetPropertiesResponse, error) {
	return call(ctx, s, at, func(b *blockblob.Client) (blob.GetPropertiesResponse, error) { return b.GetProperties(ctx, nil) })
}

func (s *service) Head(ctx context.Context, at storage.Location) (cloud.Entry, error) {
	found, err := s.properties(ctx, at)
	object := storage.Object{Location: at, Size: value(found.ContentLength), Modified: value(found.LastModified)}
	return cloud.Entry{Object: object, IsDir: isFolder(found.Metadata)}, err
}

func (s *service) Get(ctx context.Context, at storage.Location, span cloud.Range) (cloud.Download, error) {
	out, err := call(ctx, s, at, func(b *blockblob.Client) (blob.DownloadStreamResponse, error) {
		return b.DownloadStream(ctx, &blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: span.Offset, Count: max(span.Length, 0)}})
	})
	if err != nil {
		return cloud.Download{}, err
	}
	if isFolder(out.Metadata) {
		out.Body.Close()
		return cloud.Download{}, &cloud.Failure{Kind: cloud.Absent}
	}
	download := cloud.Download{Body: out.Body, ETag: string(value(out.ETag))}
	if span.IsWhole() && len(out.ContentMD5) == md5.Size {
		download.Hash, download.Sum = md5.New(), out.ContentMD5
	}
	return download, nil
}

func (s *service) List(ctx context.Context, dir storage.Location, opts storage.ListOptions, token string) (page cloud.Page, err error) {
	client, err := s.container(dir)
	if err != nil {
		return page, err
	}
	request := container.ListBlobsFlatOptions{Prefix: new(dir.Prefix()), MaxResults: new(s.sizes.PageOr(5000)), Include: container.ListBlobsInclude{Metadata: true}}
	if token != "" {
		request.Marker = &token
	}
	blobs, err := cloud.Retry(ctx, func() ([]*container.BlobItem, error) {
		if opts.Shallow {
			out, err := client.NewListBlobsHierarchyPager("/", new(container.ListBlobsHierarchyOptions(request))).NextPage(ctx)
			page.Next = value(out.NextMarker)
			for _, prefix := range value(out.Segment).BlobPrefixes {
				page.Entries = append(page.Entries, cloud.Directory(dir, value(prefix.Name)))
			}
			return value(out.Segment).BlobItems, err
		}
		out, err := client.NewListBlobsFlatPager(&request).NextPage(ctx)
		page.Next = value(out.NextMarker)
		return value(out.Segment).BlobItems, err
	}, explain)
	for _, item := range blobs {
		at, properties := dir, value(item.Properties)
		at.Key = value(item.Name)
		page.Entries = append(page.Entries, cloud.Entry{
			Object: storage.Object{Location: at, Size: value(properties.ContentLength), Modified: value(properties.LastModified)},
			IsDir:  isFolder(item.Metadata) || value(properties.ResourceType) == "directory",
		})
	}
	return page, err
}

func checksum(content []byte) blob.TransferValidationTypeMD5 {
	sum := md5.Sum(content)
	return sum[:]
}

func (s *service) Put(ctx context.Context, at storage.Location, content []byte, ifAbsent bool) error {
	opts := blockblob.UploadOptions{TransactionalValidation: checksum(content)}
	if ifAbsent {
		opts.AccessConditions = &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}}
	}
	_, err := call(ctx, s, at, func(b *blockblob.Client) (blockblob.UploadResponse, error) {
		return b.Upload(ctx, streaming.NopCloser(bytes.NewReader(content)), &opts)
	})
	return err
}

func (s *service) Delete(ctx context.Context, objects []storage.Location) error {
	_, err := call(ctx, s, objects[0], func(b *blockblob.Client) (blob.DeleteResponse, error) { return b.Delete(ctx, nil) })
	return err
}

// blockList names the blocks of one write. A blob does not change until a list is
// committed, and Azure discards the blocks of one that never is, so a write that fails
// needs no clean-up.
type blockList struct {
	// prefix keeps the blocks of rival writes apart.
	prefix string
}

func newBlockList() blockList { return blockList{prefix: rand.Text()} }

func (l blockList) id(index int) string {
	return base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%s%06d", l.prefix, index))
}

// commitBlocks makes the first so many blocks of a list the blob's content, atomically.
func (s *service) commitBlocks(ctx context.Context, at storage.Location, list blockList, count int, opts *blockblob.CommitBlockListOptions) error {
	ids := make([]string, count)
	for index := range ids {
		ids[index] = list.id(index)
	}
	_, err := call(ctx, s, at, func(b *blockblob.Client) (blockblob.CommitBlockListResponse, error) {
		return b.CommitBlockList(ctx, ids, opts)
	})
	return err
}

func (s *service) PutParts(ctx context.Context, at storage.Location, parts *cloud.Parts) error {
	list := newBlockList()
	count, err := parts.Send(ctx, func(ctx context.Context, index int, part []byte) error {
		opts := blockblob.StageBlockOptions{TransactionalValidation: checksum(part)}
		_, err := call(ctx, s, at, func(b *blockblob.Client) (blockblob.StageBlockResponse, error) {
			return b.StageBlock(ctx, list.id(index), streaming.NopCloser(bytes.NewReader(part)), &opts)
		})
		return err
	})
	if err != nil {
		return err
	}
	return s.commitBlocks(ctx, at, list, count, nil)
}
