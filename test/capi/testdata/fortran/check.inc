      subroutine check(holds, what)
      logical holds
      character(*) what
      if (holds) return
      print '(2a)', 'failed: ', what
      error stop
      end subroutine
