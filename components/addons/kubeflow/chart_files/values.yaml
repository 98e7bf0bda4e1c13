# What goes into the slots that the layer's patches made. A slot with no value here keeps its default.
settings: {}
# What replaces each of upstream's images, by its name as upstream spells it.
images: {}
# More objects, each under a key of its own.
objects: {}
# More objects, of which those are skipped whose kind the cluster does not serve.
whereServed: {}
# The cluster's minor. Helm asks what is served only in an upgrade, which a change of this brings about.
kubernetes: ""
# More objects that hold users' data.
data: {}
# Whether the objects that hold users' data outlive the release.
keepData: true
