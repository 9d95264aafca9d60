package s3

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/cloud"
)

func (s *service) Head(ctx context.Context, at storage.Location) (cloud.Entry, error) {
	head, err := s.head(ctx, at)
	if err != nil {
		return cloud.Entry{}, err
	}
	return entry(at, head.ContentLength, head.LastModified), nil
}

func (s *service) head(ctx context.Context, at storage.Location) (*sdk.HeadObjectOutput, error) {
	head := func() (*sdk.HeadObjectOutput, error) {
		return call(ctx, s, at.Bucket, s.client.HeadObject, func() *sdk.HeadObjectInput {
			return &sdk.HeadObjectInput{Bucket: &at.Bucket, Key: &at.Key}
		})
	}
	out, err := head()
	if !cloud.Is(err, cloud.Forbidden) && !cloud.Is(err, cloud.Refused) {
		return out, err
	}
	// The reply to a HEAD has no body to give the reason. A GET gets the reason, and
	// may cure it by renewing the credentials or finding the region.
	download, err := s.Get(ctx, at, cloud.Range{Length: 1})
	if err == nil {
		download.Body.Close()
	} else if !cloud.Is(err, cloud.OutOfRange) {
		return nil, err
	}
	return head()
}

func entry(at storage.Location, size *int64, modified *time.Time) cloud.Entry {
	return cloud.Entry{Object: storage.Object{Location: at, Size: aws.ToInt64(size), Modified: aws.ToTime(modified)}}
}

func (s *service) Get(ctx context.Context, at storage.Location, span cloud.Range) (cloud.Download, error) {
	out, err := call(ctx, s, at.Bucket, s.client.GetObject, func() *sdk.GetObjectInput {
		if span.IsWhole() {
			return &sdk.GetObjectInput{Bucket: &at.Bucket, Key: &at.Key, ChecksumMode: types.ChecksumModeEnabled}
		}
		return &sdk.GetObjectInput{Bucket: &at.Bucket, Key: &at.Key, Range: new(span.Header())}
	})
	if err != nil {
		return cloud.Download{}, err
	}
	download := cloud.Download{Body: out.Body, ETag: aws.ToString(out.ETag)}
	// The ETag is the MD5 of an object that was put whole, unless KMS encrypts it.
	sum, err := hex.DecodeString(strings.Trim(download.ETag, `"`))
	plain := out.ServerSideEncryption == "" || out.ServerSideEncryption == types.ServerSideEncryptionAes256
	if span.IsWhole() && plain && err == nil && len(sum) == md5.Size {
		download.Hash, download.Sum = md5.New(), sum
	}
	return download, nil
}

func (s *service) List(ctx context.Context, dir storage.Location, opts storage.ListOptions, token string) (cloud.Page, error) {
	input := sdk.ListObjectsV2Input{
		Bucket: &dir.Bucket, Prefix: new(dir.Prefix()), MaxKeys: new(s.sizes.PageOr(1000)),
		// XML cannot carry every character that a key can.
		EncodingType: types.EncodingTypeUrl,
	}
	if opts.Shallow {
		input.Delimiter = new("/")
	}
	if token != "" {
		input.ContinuationToken = &token
	} else if opts.After != "" {
		input.StartAfter = new(dir.Prefix() + opts.After)
	}
	out, err := call(ctx, s, dir.Bucket, s.client.ListObjectsV2, func() *sdk.ListObjectsV2Input { return &input })
	if err != nil {
		return cloud.Page{}, err
	}
	for _, directory := range out.CommonPrefixes {
		// Its closing slash marks it as a directory.
		out.Contents = append(out.Contents, types.Object{Key: directory.Prefix})
	}
	page := cloud.Page{Entries: make([]cloud.Entry, len(out.Contents))}
	if aws.ToBool(out.IsTruncated) {
		if page.Next = aws.ToString(out.NextContinuationToken); page.Next == "" {
			return page, &cloud.Failure{Detail: "it cut the listing short without a token for the rest"}
		}
	}
	for i, object := range out.Contents {
		at := dir
		at.Key = aws.ToString(object.Key)
		if out.EncodingType == types.EncodingTypeUrl {
			if at.Key, err = url.QueryUnescape(at.Key); err != nil {
				return page, &cloud.Failure{Detail: fmt.Sprintf("it listed the badly encoded key %q", *object.Key)}
			}
		}
		page.Entries[i] = entry(at, object.Size, object.LastModified)
	}
	return page, nil
}

func (s *service) Put(ctx context.Context, at storage.Location, content []byte, ifAbsent bool) error {
	var condition sdk.PutObjectInput
	if ifAbsent {
		condition.IfNoneMatch = new("*")
	}
	return s.put(ctx, at, content, condition)
}

func (s *service) PutIfMatch(ctx context.Context, at storage.Location, content []byte, etag string) error {
	return s.put(ctx, at, content, sdk.PutObjectInput{IfMatch: &etag})
}

func (s *service) put(ctx context.Context, at storage.Location, content []byte, input sdk.PutObjectInput) error {
	input.Bucket, input.Key, input.ContentMD5 = &at.Bucket, &at.Key, contentMD5(content)
	_, err := call(ctx, s, at.Bucket, s.client.PutObject, func() *sdk.PutObjectInput {
		attempt := input
		attempt.Body = bytes.NewReader(content)
		return &attempt
	})
	return err
}

func contentMD5(content []byte) *string {
	sum := md5.Sum(content)
	return new(base64.StdEncoding.EncodeToString(sum[:]))
}

func (s *service) Delete(ctx context.Context, objects []storage.Location) error {
	bucket := objects[0].Bucket
	var batch []types.ObjectIdentifier
	for _, at := range objects {
		if len(objects) > 1 && !strings.ContainsFunc(at.Key, isUnsafeInXML) {
			batch = append(batch, types.ObjectIdentifier{Key: &at.Key})
			continue
		}
		_, err := call(ctx, s, bucket, s.client.DeleteObject, func() *sdk.DeleteObjectInput {
			return &sdk.DeleteObjectInput{Bucket: &bucket, Key: &at.Key}
		})
		if err != nil && !cloud.Is(err, cloud.Absent) {
			return err
		}
	}
	if len(batch) == 0 {
		return nil
	}
	_, err := call(ctx, s, bucket, s.deleteBatch, func() *sdk.DeleteObjectsInput {
		return &sdk.DeleteObjectsInput{Bucket: &bucket, Delete: &types.Delete{Objects: batch, Quiet: new(true)}}
	})
	return err
}

// isUnsafeInXML matches what would be replaced on the way, and so name another key.
func isUnsafeInXML(r rune) bool { return r < ' ' || r >= utf8.RuneError && r <= 0xFFFF }

// deleteBatch fails if any key does, although the reply's status is then 200.
func (s *service) deleteBatch(ctx context.Context, input *sdk.DeleteObjectsInput, opts ...option) (*sdk.DeleteObjectsOutput, error) {
	out, err := s.client.DeleteObjects(ctx, input, append(opts, withContentMD5)...)
	if err != nil {
		return nil, err
	}
	for _, refusal := range out.Errors {
		if kind, _ := kindOf(aws.ToString(refusal.Code)); kind != cloud.Absent {
			return nil, &cloud.Failure{Kind: kind, Detail: aws.ToString(refusal.Code) + " for " + aws.ToString(refusal.Key)}
		}
	}
	return out, nil
}

// withContentMD5 adds the header that many compatible stores demand of a batch.
func withContentMD5(o *sdk.Options) {
	o.APIOptions = append(o.APIOptions, smithyhttp.AddContentChecksumMiddleware)
}

// Signer implements storage.Signing. The bucket's region is known once it has been read.
func (s *service) Signer(ctx context.Context, dir storage.Location, lifetime time.Duration) (*storage.Signer, error) {
	keys, err := s.credentials.Retrieve(ctx)
	if err != nil {
		return nil, err
	}
	expires := time.Now().Add(lifetime)
	if keys.CanExpire && keys.Expires.Before(expires) {
		return nil, nil
	}
	client := sdk.NewPresignClient(s.client, sdk.WithPresignExpires(lifetime), sdk.WithPresignClientFromClientOptions(func(o *sdk.Options) {
		o.Region = s.region(dir.Bucket)
		o.Credentials = aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return keys, nil })
	}))
	return &storage.Signer{Expires: expires, Sign: func(ctx context.Context, at storage.Location) (string, error) {
		request, err := client.PresignGetObject(ctx, &sdk.GetObjectInput{Bucket: &at.Bucket, Key: &at.Key})
		if err != nil {
			return "", err
		}
		return request.URL, nil
	}}, nil
}
