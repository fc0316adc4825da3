# Four tasks that know nothing of each other form a world.
#
#   NOMAD_VAR_secret=... nomad job run -var program=/path/to/member -var address=HOST:7440 world.nomad.hcl
#
# The address is that of a "tutti serve", or a free port on a node that gets one of the tasks.

variable "program" {}
variable "address" {}
variable "secret" {}

# By default a task's rank is its allocation's index. With "any", ranks are handed out so
# that those of a node are adjacent.
variable "rank" {
  default = ""
}

job "world" {
  type = "batch"

  group "members" {
    count = 4

    restart {
      attempts = 0
    }
    reschedule {
      attempts  = 0
      unlimited = false
    }

    task "member" {
      driver = "raw_exec"

      config {
        command = var.program
      }
      env {
        TUTTI_JOIN   = var.address
        TUTTI_SIZE   = 4
        TUTTI_RANK   = var.rank
        TUTTI_SECRET = var.secret
      }
      resources {
        cpu    = 50
        memory = 64
      }
    }
  }
}
