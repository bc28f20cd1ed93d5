module tholepin.dev/sdk

go 1.26
