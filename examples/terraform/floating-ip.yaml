# The public address of vm-4 in ../machines.yaml.
apiVersion: v1
kind: FloatingIp
metadata: {name: gate}
spec: {address: 203.0.113.10}
