// Package s3 is a store in an S3 bucket, so that ranks need no shared file system.
// The server must honour If-None-Match on writes. Credentials come from
// AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or from ~/.aws/credentials.
package s3

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/store"
	"github.com/mca/mca/params"
)

var (
	endpoint = params.String(params.Spec{Name: "store_s3_endpoint", Place: true, Help: "The server's URL, such as https://s3.example.org."})
	bucket   = params.String(params.Spec{Name: "store_s3_bucket", Place: true, Help: "The bucket, which must exist."})
	region   = params.String(params.Spec{Name: "store_s3_region", Default: "us-east-1", Place: true, Help: "The bucket's region."})
	prefix   = params.String(params.Spec{Name: "store_s3_prefix", Place: true, Help: "Where in the bucket the job's snapshots go. Empty means the path of checkpoint_dir."})
	partSize = params.Size(params.Spec{
		Name: "store_s3_part_size", Default: "16M", Min: "5M", Max: "5G", Level: params.Tuner, Place: true,
		Help: "How much is uploaded at a time. A rank's state can be at most 10,000 times this.",
	})
)

// Component is store s3.
var Component = store.Component{
	Name:        "s3",
	Description: "objects in an S3 bucket",
	Priority:    60,
	Params:      []params.Spec{endpoint.Spec, bucket.Spec, region.Spec, prefix.Spec, partSize.Spec},
	Open:        open,
}

func init() { store.Framework.Register(Component) }

// objects is the module and, with its prefix set, a store.
type objects struct {
	client         minio.Core
	transport      *http.Transport
	bucket, prefix string
	partSize       int
}

func open(_ context.Context, s framework.Settings) (store.Module, error) {
	o := objects{bucket: bucket.Get(s.Params), prefix: prefix.Get(s.Params), partSize: partSize.Get(s.Params)}
	if endpoint.Get(s.Params) == "" || o.bucket == "" {
		return nil, framework.Decline("store_s3_endpoint and store_s3_bucket are not both set")
	}
	server, err := url.Parse(endpoint.Get(s.Params))
	if err != nil || server.Scheme != "http" && server.Scheme != "https" {
		return nil, params.Errorf("store_s3_endpoint must start with https:// or http://")
	}
	secure := server.Scheme == "https"
	if o.transport, err = minio.DefaultTransport(secure); err != nil {
		return nil, err
	}
	o.client.Client, err = minio.New(server.Host, &minio.Options{
		Creds:  credentials.NewChainCredentials([]credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}}),
		Secure: secure, Region: region.Get(s.Params), Transport: o.transport, MaxRetries: 4,
	})
	return o, err
}

func (o objects) At(_ context.Context, dir string) (snapshot.Store, error) {
	o.prefix = strings.Trim(cmp.Or(o.prefix, dir), "/") + "/"
	return o, nil
}

func (o objects) Close() error {
	o.transport.CloseIdleConnections()
	return nil
}

// explain names the object, and gives the errors that a Store's callers test for.
func (o objects) explain(name string, err error) error {
	switch minio.ToErrorResponse(err).Code {
	case "NoSuchKey":
		err = fs.ErrNotExist
	case "PreconditionFailed":
		err = fs.ErrExist
	case "InvalidRange":
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return fmt.Errorf("s3://%s/%s%s: %w", o.bucket, o.prefix, name, err)
	}
	return nil
}

func (o objects) Put(ctx context.Context, name string, r io.Reader) error {
	// A file that ends within one part is one request, and the library wants to know that in advance.
	first, err := io.ReadAll(io.LimitReader(r, int64(o.partSize)))
	size := int64(len(first))
	if len(first) == o.partSize {
		size = -1
	}
	if err == nil {
		_, err = o.client.Client.PutObject(ctx, o.bucket, o.prefix+name, io.MultiReader(bytes.NewReader(first), r), size, minio.PutObjectOptions{PartSize: uint64(o.partSize)})
	}
	return o.explain(name, err)
}

func (o objects) Publish(ctx context.Context, name string, data []byte) error {
	options := minio.PutObjectOptions{DisableMultipart: true}
	options.SetMatchETagExcept("*")
	_, err := o.client.Client.PutObject(ctx, o.bucket, o.prefix+name, bytes.NewReader(data), int64(len(data)), options)
	return o.explain(name, err)
}

func (o objects) ReadAt(ctx context.Context, name string, p []byte, offset int64) error {
	if len(p) == 0 {
		return nil
	}
	var options minio.GetObjectOptions
	if err := options.SetRange(offset, offset+int64(len(p))-1); err != nil {
		return err
	}
	body, _, _, err := o.client.GetObject(ctx, o.bucket, o.prefix+name, options)
	if err != nil {
		return o.explain(name, err)
	}
	defer body.Close()
	if _, err = io.ReadFull(body, p); errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return o.explain(name, err)
}

func (o objects) List(ctx context.Context) (map[string]int64, error) {
	files := map[string]int64{}
	for object := range o.client.ListObjectsIter(ctx, o.bucket, minio.ListObjectsOptions{Prefix: o.prefix, Recursive: true}) {
		if object.Err != nil {
			return nil, o.explain("", object.Err)
		}
		if name := strings.TrimPrefix(object.Key, o.prefix); strings.Count(name, "/") <= 1 && !strings.HasSuffix(object.Key, "/") {
			files[name] = object.Size
		}
	}
	return files, ctx.Err()
}

func (o objects) Remove(ctx context.Context, name string) error {
	return o.explain(name, o.client.RemoveObject(ctx, o.bucket, o.prefix+name, minio.RemoveObjectOptions{}))
}
