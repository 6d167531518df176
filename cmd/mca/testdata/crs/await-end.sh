until [ -e end ]; do sleep 0.02; done
