// Package writers tells whether some process is still writing a file, where the system can say.
package writers
