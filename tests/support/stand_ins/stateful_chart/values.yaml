suffix: app
podLabels: {}
password: ""
service: {type: ClusterIP}
# A Deployment's claim. No key here is spelt as other charts spell it.
files: {wanted: true, spare: false, adopt: "", size: 1Gi}
db: {wanted: true, name: db, pods: 1, whenDeleted: Retain, whenScaled: Retain}
# A namespace of the chart's own, with a claim that Helm is told to keep.
annex: false
# A claim that is left out as soon as the cluster has it, so that any upgrade deletes it.
onlyIfMissing: false
extra: []
