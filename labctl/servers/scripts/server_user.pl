#!/usr/bin/perl
# Act for the user that servers run as: a uid and gid that no account or group has. Run this as root.
#
#   run COMMAND...               Become COMMAND, as that user. su and runuser would need an account, and would leave
#                                a parent process between labctl and the server.
#   give FOLDER                  Make FOLDER private to that user, with all that other users have left in it.
#   run-named FOLDER COMMAND...  Run COMMAND, which insists on a user with a name, and then give FOLDER.
use strict;
use POSIX ();

# Distributions and systemd assign none of these numbers, and they exist in a container with 65,536 ids.
my ($id) = grep { !defined getpwuid($_) && !defined getgrgid($_) } 65520 .. 65529;
$id or die "the ids 65520 to 65529 all belong to accounts or groups, and servers need one that doesn't\n";

sub become {
    my ($uid, @command) = @_;
    $( = $id;                   # the real group
    $) = "$id $id";             # the effective group, and the only supplementary one
    ($<, $>) = ($uid, $uid);    # the real and effective user
    $< == $uid && $> == $uid && $( == $id or die "setuid $uid: $!\n";
    $ENV{HOME} = "/nonexistent";
    exec { $command[0] } @command or die "$command[0]: $!\n";
}

# Hand over the current folder and its contents. Their owner may be changing them meanwhile, so this follows no
# link, stays on one file system, and leaves root's files alone.
sub give_contents {
    opendir(my $folder, ".") or die "opendir: $!\n";
    for my $name (grep { !/^\.\.?$/ } readdir $folder) {
        my ($device, $inode, $owner) = (lstat $name)[0, 1, 4] or next;
        my $is_folder = -d _;
        next if !$owner || $device != (stat $folder)[0];
        $owner == $id or POSIX::lchown($id, $id, $name) or die "chown $name: $!\n";
        next unless $is_folder && chdir $name;
        give_contents() if join(" ", (stat ".")[0, 1]) eq "$device $inode";
        chdir $folder or die "chdir: $!\n";
    }
}

sub give {
    my $path = shift;
    !-l $path && chdir $path or die "$path is not a folder\n";
    chown($id, $id, ".") && chmod(0700, ".") or die "chown $path: $!\n";
    give_contents();
}

my $action = shift;
become($id, @ARGV) if $action eq "run";
my $path = shift;
my $status = 0;
if ($action eq "run-named") {
    # The command has nobody's uid and the servers' gid. Without that gid, nobody's other processes can neither enter
    # the folder nor trace the command.
    my $uid = getpwnam("nobody") or die "there is no user nobody\n";
    $SIG{TERM} = sub { };    # outlive the command, to give the folder back
    chmod(0770, $path) or die "chmod $path: $!\n";
    my $child = fork // die "fork: $!\n";
    become($uid, @ARGV) unless $child;
    waitpid $child, 0;
    $status = $? ? $? >> 8 || 1 : 0;
}
give($path);
exit $status;
