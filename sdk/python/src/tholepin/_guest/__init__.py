"""What runs inside the sandbox, around the plugin.

componentize-py imports the plugin once, during the build, and saves the interpreter's memory. Each
call starts from that memory, with no files. So whatever can be done in the build is done there,
and whatever must differ between calls is renewed at the start of each.
"""
