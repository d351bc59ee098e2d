package kindpages

import (
	"airlift.example/airlift/internal/console"
	"airlift.example/airlift/internal/console/form"
	"airlift.example/airlift/internal/kinds/authority"
	"airlift.example/airlift/internal/kinds/backuptarget"
	"airlift.example/airlift/internal/resource"
)

func authorities() console.KindPages {
	never := func(*resource.Resource) bool { return false }
	return console.KindPages{
		Kind: authority.Kind, Noun: "certificate authority", Title: "Certificate authorities", Section: infrastructure,
		About: "An intermediate of your own CA signs the certificates that clients see. Leave both fields empty to get " +
			"a request for your CA to sign.",
		Hints: fixed(form.Hints{
			"spec.certificate": {Control: form.Text, Help: "In PEM, followed by its chain."},
			"spec.privateKey":  {Control: form.Text, Help: "In PEM, without a passphrase. It is never shown again."},
		}),
		Actions: []console.Action{{Name: "secrets", Offered: never}},
	}
}

func backupTargets() console.KindPages {
	return console.KindPages{
		Kind: backuptarget.Kind, Noun: "backup target", Title: "Backup targets", Section: infrastructure,
		About: "A backup target gets encrypted copies of snapshots, and of the daemon's state. Fill in one of the three " +
			"places.",
		Hints: fixed(form.Hints{
			"spec.s3":             {Label: "An S3 bucket"},
			"spec.s3.endpoint":    {Placeholder: "https://s3.example.com:9000"},
			"spec.s3.region":      {Placeholder: "us-east-1"},
			"spec.s3.accessKeyId": {Label: "Access key ID"},
			"spec.s3.caCert":      {Label: "CA certificate", Control: form.Text, Help: "For a private CA, in PEM."},
			"spec.sftp":           {Label: "An SFTP server"},
			"spec.sftp.address":   {Placeholder: "backup.example.com:22"},
			"spec.sftp.hostKey":   {Placeholder: "ssh-ed25519 AAAA..."},
			"spec.directory":      {Label: "A directory on the daemon's machine"},
			"spec.directory.path": {Placeholder: "/mnt/backup"},
			"spec.state":          {Label: "The daemon's own state"},
			"spec.state.interval": {Help: "Give one, such as 24h, to have the state backed up here."},
			"spec.state.keep":     {Label: "How many to keep", Placeholder: "7"},
		}),
	}
}
