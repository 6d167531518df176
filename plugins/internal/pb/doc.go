// Package pb is generated from plugins/proto by make generate.
package pb
