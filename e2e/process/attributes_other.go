//go:build !linux

package process

import "syscall"

func setAttributes(attributes *syscall.SysProcAttr) { attributes.Setpgid = true }
