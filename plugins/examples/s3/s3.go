// Package s3 is a store in an S3 bucket, so that ranks need no shared file system.
// The server must honour If-None-Match on writes. Credentials come from store_s3_access_key
// and store_s3_secret_key, from AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or from ~/.aws/credentials.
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
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/store"
	"github.com/mca/mca/params"
)

var (
	endpoint = params.String(params.Spec{
		Name: "store_s3_endpoint", Place: true,
		Help: "The server's URL, such as https://s3.example.org.",
	})
	bucket = params.String(params.Spec{Name: "store_s3_bucket", Place: true, Help: "The bucket, which must exist."})
	region = params.String(params.Spec{
		Name: "store_s3_region", Place: true,
		Help: "The bucket's region. Empty means the one that the endpoint names, or else that the server gives.",
	})
	prefix = params.String(params.Spec{
		Name: "store_s3_prefix", Place: true,
		Help: "Where in the bucket the job's snapshots go. Empty means the path of checkpoint_dir.",
	})
	accessKey = params.String(params.Spec{
		Name: "store_s3_access_key", Place: true,
		Help: "The access key's ID. Empty takes the credentials from AWS's variables or from ~/.aws/credentials.",
	})
	secretKey = params.String(params.Spec{
		Name: "store_s3_secret_key", Place: true, Secret: true,
		Help: "The secret that goes with store_s3_access_key.",
	})
	partSize = params.Size(params.Spec{
		Name: "store_s3_part_size", Default: "16M", Min: "5M", Max: "5G", Level: params.Tuner, Place: true,
		Help: "How much is uploaded at a time. A rank's state can be at most 10,000 times this.",
	})
)

// Component is the s3 store component.
var Component = store.Component{
	Name:        "s3",
	Description: "objects in an S3 bucket",
	Priority:    60,
	Params: []params.Spec{
		endpoint.Spec, bucket.Spec, region.Spec, prefix.Spec, accessKey.Spec, secretKey.Spec, partSize.Spec,
	},
	Open: open,
}

func init() { store.Framework.Register(Component) }

// tries is how many times a request is made before it counts as failed.
const tries = 4

// objects is the module. At returns a copy with the prefix set, which is the store.
type objects struct {
	client         minio.Core
	host           string
	options        minio.Options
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
	if server.User != nil { // The endpoint is no secret, so it is shown and saved.
		return nil, params.Errorf("store_s3_endpoint has credentials in it; " +
			"give them as store_s3_access_key and store_s3_secret_key")
	}
	key := credentials.Value{
		AccessKeyID: accessKey.Get(s.Params), SecretAccessKey: secretKey.Get(s.Params),
		SignerType: credentials.SignatureV4,
	}
	if (key.AccessKeyID == "") != (key.SecretAccessKey == "") {
		return nil, params.Errorf("give both store_s3_access_key and store_s3_secret_key; " +
			"the secret is never saved, so every run needs it")
	}
	secure := server.Scheme == "https"
	if o.transport, err = minio.DefaultTransport(secure); err != nil {
		return nil, err
	}
	o.host, o.options = server.Host, minio.Options{
		Creds: credentials.NewChainCredentials([]credentials.Provider{
			&credentials.Static{Value: key}, &credentials.EnvAWS{}, &credentials.FileAWSCredentials{},
		}),
		Secure: secure, Region: region.Get(s.Params), Transport: o.transport, MaxRetries: tries,
	}
	return o.connect()
}

// connect gives o a client with its present options, and sends nothing.
func (o objects) connect() (_ objects, err error) {
	options := o.options // They are copied, because the library changes them.
	o.client.Client, err = minio.New(o.host, &options)
	return o, err
}

func (o objects) At(ctx context.Context, dir string) (snapshot.Store, error) {
	o.prefix = strings.Trim(cmp.Or(o.prefix, dir), "/") + "/"
	// If the library does not know the bucket's region, it asks the server before every request. A server
	// without regions rejects that question, so the client is then given a default region.
	_, err := o.client.GetBucketLocation(ctx, o.bucket)
	switch minio.ToErrorResponse(err).StatusCode {
	case http.StatusBadRequest, http.StatusMethodNotAllowed, http.StatusNotImplemented:
		o.options.Region = "us-east-1"
		return o.connect()
	}
	return o, nil
}

func (o objects) Close() error {
	o.transport.CloseIdleConnections()
	return nil
}

// wrapError adds the object's name to err, and maps S3's codes to the errors that a Store's callers test for.
func (o objects) wrapError(name string, err error) error {
	response := minio.ToErrorResponse(err)
	if response.Region != "" && o.options.Region != "" && response.Region != o.options.Region {
		err = fmt.Errorf("%w (the bucket is in %s; set store_s3_region to that)", err, response.Region)
	}
	switch response.Code {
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
	first, err := io.ReadAll(io.LimitReader(r, int64(o.partSize)))
	if err != nil {
		return o.wrapError(name, err)
	}
	// A file that fits in one part is sent in one request, which the library retries only if the body can seek.
	var body io.Reader = bytes.NewReader(first)
	size := int64(len(first))
	if len(first) == o.partSize {
		body, size = io.MultiReader(body, r), -1
	}
	options := minio.PutObjectOptions{PartSize: uint64(o.partSize)}
	_, err = o.client.Client.PutObject(ctx, o.bucket, o.prefix+name, body, size, options)
	return o.wrapError(name, err)
}

// retry repeats a request after failures that the library does not retry itself.
func retry(ctx context.Context, request func() (again bool, err error)) error {
	for try := 1; ; try++ {
		if again, err := request(); !again || try == tries {
			return err
		}
		select {
		case <-time.After(minio.DefaultRetryUnit << (try - 1)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (o objects) Publish(ctx context.Context, name string, data []byte) error {
	options := minio.PutObjectOptions{DisableMultipart: true}
	options.SetMatchETagExcept("*")
	return o.wrapError(name, retry(ctx, func() (bool, error) {
		body := bytes.NewReader(data)
		_, err := o.client.Client.PutObject(ctx, o.bucket, o.prefix+name, body, body.Size(), options)
		// A conflict means that another write of the name was under way, and either may yet win.
		return minio.ToErrorResponse(err).StatusCode == http.StatusConflict, err
	}))
}

func (o objects) ReadAt(ctx context.Context, name string, p []byte, offset int64) error {
	if len(p) == 0 {
		return nil
	}
	var options minio.GetObjectOptions
	if err := options.SetRange(offset, offset+int64(len(p))-1); err != nil {
		return err
	}
	return o.wrapError(name, retry(ctx, func() (bool, error) {
		body, _, header, err := o.client.GetObject(ctx, o.bucket, o.prefix+name, options)
		if err != nil {
			return false, err
		}
		defer body.Close()
		if offset > 0 && header.Get("Content-Range") == "" {
			return false, errors.New("the server ignores ranges")
		}
		switch _, err := io.CopyN(&sliceWriter{p}, body, int64(len(p))); {
		case errors.Is(err, io.EOF):
			return false, io.ErrUnexpectedEOF
		case err != nil:
			// The error is not wrapped, so that a broken connection is not mistaken for a truncated file.
			return true, errors.New("the download broke off: " + err.Error())
		}
		return false, nil
	}))
}

// A sliceWriter writes into the rest of a slice.
type sliceWriter struct{ rest []byte }

func (f *sliceWriter) Write(p []byte) (int, error) {
	n := copy(f.rest, p)
	f.rest = f.rest[n:]
	return n, nil
}

func (o objects) List(ctx context.Context) (map[string]int64, error) {
	files := map[string]int64{}
	options := minio.ListObjectsOptions{Prefix: o.prefix, Recursive: true}
	for object := range o.client.ListObjectsIter(ctx, o.bucket, options) {
		if object.Err != nil {
			return nil, o.wrapError("", object.Err)
		}
		name := strings.TrimPrefix(object.Key, o.prefix)
		if strings.Count(name, "/") <= 1 && !strings.HasSuffix(object.Key, "/") {
			files[name] = object.Size
		}
	}
	return files, ctx.Err()
}

func (o objects) Remove(ctx context.Context, name string) error {
	err := o.wrapError(name, o.client.RemoveObject(ctx, o.bucket, o.prefix+name, minio.RemoveObjectOptions{}))
	if errors.Is(err, fs.ErrNotExist) { // Some servers report a missing object, as they do when a removal is retried.
		return nil
	}
	return err
}
